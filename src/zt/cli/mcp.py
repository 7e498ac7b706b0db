"""`zt mcp` and `zt ext-mcp`."""

import asyncio
import os
import shutil
import threading
from argparse import Namespace
from collections.abc import Mapping
from importlib.util import find_spec

from zt.client.endpoint import KEY_PREFIX, RUN_TOKEN_PREFIX, Endpoint
from zt.errors import BadInput

#: Any other argument describes a run.
_GUARD_ARGUMENTS = "handler", "command", "url", "bearer_env", "header_env", "wait"


def guard(args: Namespace) -> None:
    if not find_spec("mcp"):
        raise BadInput("this needs the MCP extra: pip install 'zt-monitor[mcp]'")
    if bool(args.url) == bool(args.command):
        raise BadInput("name one server: zt mcp -- SERVER_COMMAND, or zt mcp --url URL")
    if args.command and not shutil.which(args.command[0]):
        raise BadInput(f"cannot find the command {args.command[0]}")
    if args.command and (args.bearer_env or args.header_env):
        raise BadInput("--bearer-env and --header-env go with --url")
    if not args.wait >= 0:
        raise BadInput("--wait should be 0 or more seconds")
    headers = _headers(args)
    wants_own = any(value for name, value in vars(args).items() if name not in _GUARD_ARGUMENTS)
    if wants_own and (os.environ.get("ZT_RUN_TOKEN") or not (args.goal or args.file)):
        raise BadInput(
            "these options open a new run, which needs --goal or --file, and no ZT_RUN_TOKEN. "
            "A run token's run is already sealed: give them to `zt intent declare` or `zt run`."
        )
    if wants_own:
        _guard_own_run(args, headers)
    else:
        _serve(args, headers, Endpoint.for_run(os.environ), os.environ)


def ext_mcp(args: Namespace) -> None:
    if not (find_spec("mcp") and find_spec("grpc_health")):
        raise BadInput("this needs an extra: pip install 'zt-monitor[agentgateway]'")
    if not args.wait >= 0:
        raise BadInput("--wait should be 0 or more seconds")
    from zt.mcp.ext_mcp import serve

    token = os.environ.get("ZT_RUN_TOKEN", "").strip()
    find = Endpoint.for_operator if token.startswith(KEY_PREFIX) else Endpoint.for_run
    asyncio.run(serve(find(os.environ, None, token), args.listen, args.wait))


def _guard_own_run(args: Namespace, headers: dict[str, str]) -> None:
    from zt.cli.asking import POLL_S
    from zt.cli.intents import intent_from
    from zt.cli.run import open_run

    with open_run(intent_from(args), args, all_proxied=False) as (policy, token, asker):
        over, ending = threading.Event(), "error"

        def deal_with_holds() -> None:
            while not over.wait(POLL_S):
                asker.look(lambda: not over.is_set())

        threading.Thread(target=deal_with_holds, daemon=True).start()
        secrets = policy.secret_variables()
        environment = {name: value for name, value in os.environ.items() if name not in secrets}
        try:
            _serve(args, headers, Endpoint(asker.remote.url, token), environment)
            ending = "ok"
        finally:
            over.set()
            asker.remote.post("runs", asker.run_id, "end", body={"exit": ending})


def _serve(
    args: Namespace, headers: dict[str, str], endpoint: Endpoint, environment: Mapping[str, str]
) -> None:
    # The SDK is slow to import, and a mistaken command needs none of it.
    from zt.mcp import servers
    from zt.mcp.service import serve

    server = (
        servers.over_http(args.url, headers)
        if args.url
        else servers.over_stdio(args.command, servers.environment_for(environment, endpoint))
    )
    serve(endpoint, server, args.wait)


def _headers(args: Namespace) -> dict[str, str]:
    def value_of(variable: str) -> str:
        if not (value := os.environ.get(variable, "").strip()):
            # Not named, in case the secret itself was given in place of the variable's name.
            raise BadInput("a variable given to --bearer-env or --header-env is not set")
        if not (value.isascii() and value.isprintable()):
            raise BadInput(f"{variable} holds characters that a header cannot carry")
        if RUN_TOKEN_PREFIX in value:
            raise BadInput(f"{variable} holds the run token, which the server must not get")
        return value

    headers = {"Authorization": f"Bearer {value_of(args.bearer_env)}"} if args.bearer_env else {}
    for pair in args.header_env:
        name, _, variable = pair.partition("=")
        if not (variable and name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
            raise BadInput("--header-env should look like X-Api-Key=VARIABLE")
        headers[name] = value_of(variable)
    return headers

"""`zt mcp`."""

import os
import shutil
from argparse import Namespace
from importlib.util import find_spec

from zt.client.endpoint import Endpoint
from zt.errors import BadInput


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
    endpoint = Endpoint.for_run(os.environ)
    headers = _headers(args, endpoint.token)

    from zt.mcp import servers  # The SDK is slow to import, and the mistakes above need none of it.
    from zt.mcp.service import serve

    server = (
        servers.over_http(args.url, headers)
        if args.url
        else servers.over_stdio(args.command, servers.environment_for(os.environ, endpoint))
    )
    serve(endpoint, server, args.wait)


def _headers(args: Namespace, run_token: str) -> dict[str, str]:
    def value_of(variable: str) -> str:
        if not (value := os.environ.get(variable, "").strip()):
            # Not named, in case the secret itself was given in place of the variable's name.
            raise BadInput("a variable given to --bearer-env or --header-env is not set")
        if not (value.isascii() and value.isprintable()):
            raise BadInput(f"{variable} holds characters that a header cannot carry")
        if run_token in value:
            raise BadInput(f"{variable} holds the run token, which the server must not get")
        return value

    headers = {"Authorization": f"Bearer {value_of(args.bearer_env)}"} if args.bearer_env else {}
    for pair in args.header_env:
        name, _, variable = pair.partition("=")
        if not (variable and name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
            raise BadInput("--header-env should look like X-Api-Key=VARIABLE")
        headers[name] = value_of(variable)
    return headers

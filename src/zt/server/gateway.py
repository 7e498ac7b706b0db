"""The endpoints that agents call. Plain ASGI, because every model call comes through here."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from zt.errors import NotFound, Unsupported
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import OpenRun
from zt.runtime.standing import StandingKey, StandingKeys
from zt.runtime.tracing import caller_headers
from zt.server import checks, litellm, proxy
from zt.server.capacity import Capacity
from zt.server.http import as_reported, credential, headers_of, read_body
from zt.server.providers import Providers
from zt.server.proxy import AgentRequest
from zt.server.responder import Responder
from zt.server.upstream import Caller, ProviderHttpError
from zt.store.tokens import KEY_PREFIX
from zt.wire import APIS, FAMILIES
from zt.wire.api import Address, Family, Query

Handler = Callable[[AgentRequest], Awaitable[None]]

PREFIXES = (*{prefix for family in FAMILIES for prefix in family.prefixes}, litellm.PATH)

#: An allow-list. Whatever else a provider offers runs a model unchecked or reaches the account.
ROUTES: dict[tuple[str, str], Handler] = {
    **{("POST", api.path): partial(proxy.step, api) for api in APIS},
    ("POST", "/check"): checks.check,
    ("POST", "/scan"): checks.scan,
    ("GET", "/models"): proxy.models,
    **{("POST", to): partial(proxy.pass_through, f.name) for f in FAMILIES for to in f.relayed},
    **{("POST", a.count_path): partial(proxy.count_tokens, a) for a in APIS if a.count_path},
}

#: The first of these names a standing key's conversation. The last two are coding agents'.
_RUN_NAMES = "x-zt-run", "x-litellm-session-id", "x-claude-code-session-id", "session-id"


class _NoUpgrade(Unsupported):
    # With this status Codex falls back to HTTP at once.
    status = 426


class _NotRelayed(NotFound):
    code = "unsupported"


def _located(path: str, query: Query, headers: dict[str, str]) -> tuple[Family, Address]:
    """A key in the query is put into `headers`, as if it had come there."""
    for family in FAMILIES:
        if key := next((value for name, value in query if name == family.key_parameter), None):
            headers.setdefault(family.key_headers[family.name], key)
    found = ((family, family.locate(path, query, headers)) for family in FAMILIES)
    return next((family, address) for family, address in found if address)


class Gateway:
    def __init__(
        self, monitor: Monitor, providers: Providers, caller: Caller, capacity: Capacity
    ) -> None:
        self._capacity = capacity
        self._monitor = monitor
        self._providers = providers
        self._caller = caller
        self._keys = StandingKeys(monitor)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        responder = Responder(scope, receive, send, self._monitor.policy.server)
        with suppress(ClientDisconnect):
            try:
                await self._serve(scope, receive, responder)
            except ProviderHttpError as error:
                await responder.pass_on(error)
            except ClientDisconnect:
                raise
            except Exception as error:
                reported = as_reported(error)
                self._monitor.metrics.errors.labels(reported.code).inc()
                await responder.fail(reported)
            finally:
                self._capacity.leave(responder)

    async def _serve(self, scope: Scope, receive: Receive, responder: Responder) -> None:
        headers, monitor = headers_of(scope), self._monitor
        query = parse_qsl(raw.decode("latin-1")) if (raw := scope["query_string"]) else []
        family, address = _located(scope["path"], query, headers)
        responder.error_body = family.error_body
        if headers.get("upgrade", "").lower() == "websocket":
            raise _NoUpgrade("zt cannot check a WebSocket. Use HTTP.")
        if monitor.tracer:
            caller_headers.set(headers)
        read = partial(self._read, headers, receive, responder)
        if (scope["method"], scope["path"]) == ("POST", litellm.PATH):
            await litellm.serve(monitor, self._keys, credential(headers), read, responder)
            return
        run, key = await self._whose(headers)
        if not (handler := ROUTES.get((scope["method"], address.route))):
            served = ", ".join(f"{method} /v1{path}" for method, path in ROUTES)
            raise _NotRelayed(f"zt relays only what it can check: {served}.")
        await handler(
            AgentRequest(
                monitor=monitor,
                providers=self._providers,
                caller=self._caller,
                run=run,
                responder=responder,
                family=family.name,
                address=address,
                headers=headers,
                body=await read(),
                key=key,
            )
        )

    async def _read(self, headers: dict[str, str], receive: Receive, responder: Responder) -> bytes:
        self._capacity.enter(responder)
        reserve = partial(self._capacity.reserve, responder)
        return await read_body(headers, receive, self._monitor.limits.body_bytes, reserve)

    async def _whose(self, headers: dict[str, str]) -> tuple[OpenRun, StandingKey | None]:
        if not (token := credential(headers)).startswith(KEY_PREFIX):
            return await self._monitor.run_for(token), None
        key = await self._keys.find(token)
        name = next(filter(None, map(headers.get, _RUN_NAMES)), "")
        return (await key.named(name), None) if name else (key.pattern, key)

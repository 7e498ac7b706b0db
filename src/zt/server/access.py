"""Who may call a route. Every route names its rule with one of these."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer

from zt.errors import Forbidden, Unauthenticated
from zt.runtime.monitor import Monitor
from zt.server.http import credential
from zt.store.tokens import KEY_PREFIX, TokenRole, token_hash

_BEARER = HTTPBearer(auto_error=False)


async def _monitor(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


TheMonitor = Annotated[Monitor, Depends(_monitor)]


@dataclass(frozen=True)
class Allow:
    """Gives the name of the token's holder, or None for a run's own token."""

    roles: tuple[TokenRole, ...]
    #: Whether the token of the run in the path will do as well.
    own_run: bool = False

    async def __call__(
        self, request: Request, monitor: TheMonitor, _: Annotated[object, Security(_BEARER)]
    ) -> str | None:
        token = credential(request.headers)
        if holder := await monitor.holder(token_hash(token)):
            if holder.role in self.roles:
                return holder.name
        elif not token.startswith(KEY_PREFIX):
            try:
                run = await monitor.run_for(token)
            except Unauthenticated:
                raise Unauthenticated("This token is unknown or revoked. Check ZT_TOKEN.") from None
            if self.own_run and run.id == request.path_params["run_id"]:
                return None
        raise Forbidden(f"This needs the token of an {' or '.join(self.roles)}.")


Operator = Annotated[str, Depends(Allow((TokenRole.OPERATOR,)))]
Launcher = Annotated[str, Depends(Allow((TokenRole.OPERATOR, TokenRole.LAUNCHER)))]
Auditor = Annotated[str, Depends(Allow((TokenRole.OPERATOR, TokenRole.AUDITOR)))]
LauncherOrRun = Annotated[
    str | None, Depends(Allow((TokenRole.OPERATOR, TokenRole.LAUNCHER), own_run=True))
]

"""Who is signed in.

A browser sends a host's cookies to all of its ports, and an agent can serve a page on one of them:
a coding agent's preview, say. So a session lives under a path of its own, which cannot be guessed,
and its cookie is sent nowhere else. The browser keeps that path in local storage, which is scoped
by port. Servers that share a host cannot overwrite each other's sessions either.
"""

import hmac
import time
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import Response

from zt.errors import Forbidden, Unauthenticated
from zt.policy.file import Oidc
from zt.runtime.monitor import Monitor
from zt.server.access import TheMonitor
from zt.server.console.site import Site, site_of
from zt.store import sign_ins
from zt.store.sign_ins import Basis, Kind
from zt.store.tokens import Holder, TokenRole, token_hash

PREFIX = "/s/{path_id}"
# Another port can set cookies as well, but cannot shadow one whose name it does not know.
_COOKIE = "zt_session_{path_id}"
_REVOKED = "The token that you signed in with has been revoked."


@dataclass(frozen=True, slots=True)
class Session:
    holder: Holder
    site: Site
    secret: str = field(repr=False)

    @property
    def path_id(self) -> str:
        # Another label would sign everyone out.
        return self._derived("door")

    @property
    def base(self) -> str:
        """What every link in this session's pages starts with."""
        return self.site.root + PREFIX.format(path_id=self.path_id)

    @property
    def csrf(self) -> str:
        return self._derived("csrf")

    @property
    def operates(self) -> bool:
        return self.holder.role is TokenRole.OPERATOR

    def run_token(self, nonce: str) -> str:
        """The same for a form that is sent twice, so that its second answer still has the token."""
        return f"zt_run_{self._derived(f'run {nonce}', 32)}"

    def set_cookie(self, response: Response, max_age: int) -> None:
        response.set_cookie(
            _COOKIE.format(path_id=self.path_id),
            self.secret if max_age else "",
            max_age,
            path=self.base,
            secure=self.site.origin.startswith("https:"),
            httponly=True,
            samesite="strict",
        )

    def _derived(self, label: str, length: int = 16) -> str:
        return hmac.digest(self.secret.encode(), label.encode(), "sha256")[:length].hex()


def vouched_for(settings: Oidc, person: Holder) -> Basis:
    """A change to the settings, such as a group's role, ends the sessions that they made."""
    return Basis(token_hash(settings.model_dump_json()), person)


async def holder_of(monitor: Monitor, basis: Basis) -> Holder | None:
    """None if this server does not take it, or no longer does."""
    if not basis.person:
        return await monitor.holder(basis.hash)
    settings = None if monitor.private else monitor.policy.server.oidc
    return basis.person if settings and basis == vouched_for(settings, basis.person) else None


@dataclass(frozen=True)
class SignedIn:
    roles: tuple[TokenRole, ...]

    async def __call__(self, request: Request, monitor: TheMonitor) -> Session:
        path_id = request.path_params["path_id"]
        secret = request.cookies.get(_COOKIE.format(path_id=path_id), "")
        basis = await monitor.database.read(sign_ins.basis_of, Kind.SESSION, secret, time.time())
        holder = basis and await holder_of(monitor, basis)
        session = Session(holder, site_of(request), secret) if holder else None
        if not session or not is_same(path_id, session.path_id):
            revoked = basis and not basis.person and not holder
            raise Unauthenticated(_REVOKED if revoked else "Your session has ended.")
        request.state.session = session
        if request.method != "GET" and not is_same(
            (await request.form()).get("csrf"), session.csrf
        ):
            raise Forbidden("This form is not from your session. Reload the page and try again.")
        if session.holder.role not in self.roles:
            raise Forbidden(
                f"This page is for an {' or '.join(self.roles)}, "
                f"and your role is {session.holder.role}."
            )
        return session


def is_same(given: object, expected: str) -> bool:
    return isinstance(given, str) and given.isascii() and hmac.compare_digest(given, expected)


Anyone = Annotated[Session, Depends(SignedIn(tuple(TokenRole)))]
Operator = Annotated[Session, Depends(SignedIn((TokenRole.OPERATOR,)))]
Launcher = Annotated[Session, Depends(SignedIn((TokenRole.OPERATOR, TokenRole.LAUNCHER)))]
Auditor = Annotated[Session, Depends(SignedIn((TokenRole.OPERATOR, TokenRole.AUDITOR)))]

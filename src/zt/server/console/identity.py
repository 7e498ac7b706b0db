"""Asking an OpenID Connect provider who a person is. Authlib speaks the protocol."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

from zt.errors import BadInput, Forbidden, Unavailable
from zt.jsontext import Json
from zt.policy.file import Oidc, Role
from zt.proxies import proxy_for
from zt.store.tokens import Holder, TokenRole, token_hash

_TIMEOUT_S = 10


def derived(name: str, attempt: str) -> str:
    """All of one sign-in follows from its secret cookie, so any replica can finish it."""
    return token_hash(f"{name} {attempt}")


class IdentityProvider:
    def __init__(self, settings: Oidc, environment: Mapping[str, str]) -> None:
        try:
            from authlib.integrations.starlette_client import OAuth
        except ImportError:
            raise BadInput("server.oidc needs an extra: install zt-monitor[oidc]") from None
        if not (secret := environment.get(settings.client_secret_env, "").strip()):
            raise BadInput(f"server.oidc: the variable {settings.client_secret_env} is not set")
        self.settings = settings
        self._client: Any = OAuth().register(
            "zt",
            client_id=settings.client_id,
            client_secret=secret,
            server_metadata_url=f"{settings.issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
                "code_challenge_method": "S256",
                "timeout": _TIMEOUT_S,
                "trust_env": False,
                "proxy": proxy_for(settings.issuer),
                "verify": ssl.create_default_context(),
            },
        )

    async def address_for(self, attempt: str, callback: str) -> str:
        values = {name: derived(name, attempt) for name in ("state", "nonce", "code_verifier")}
        with _reported():
            return str((await self._client.create_authorization_url(callback, **values))["url"])

    async def person(self, attempt: str, callback: str, code: str) -> Holder:
        client, settings, verifier = self._client, self.settings, derived("code_verifier", attempt)
        expected = {
            "iss": {"essential": True, "values": [settings.issuer, f"{settings.issuer}/"]},
            "aud": {"essential": True, "value": settings.client_id},
        }
        with _reported():
            token = await client.fetch_access_token(callback, code=code, code_verifier=verifier)
            claims = dict(await client.parse_id_token(token, derived("nonce", attempt), expected))
            # Many providers keep the ID token small, and give the rest on request.
            lacking = {settings.name_claim, settings.groups_claim} - claims.keys()
            if lacking and client.server_metadata.get("userinfo_endpoint"):
                claims = {**await client.userinfo(token={**token, "userinfo": claims}), **claims}
        return _holder(settings, claims)


def _holder(settings: Oidc, claims: Json) -> Holder:
    name, groups = claims.get(settings.name_claim), claims.get(settings.groups_claim)
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= 256):
        raise Forbidden(f"The identity provider gave no usable `{settings.name_claim}` for you.")
    if settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Forbidden(f"The identity provider has not verified that {name} is yours.")
    own = groups if isinstance(groups, list) else [groups]
    for role in get_args(Role):
        if any(group in own for group in settings.roles.get(role, ())):
            # No token's name has a space, so the log cannot confuse the two.
            return Holder(f"{name} (sso)", TokenRole(role))
    if groups is None:
        raise Forbidden(f"The identity provider sent no `{settings.groups_claim}` for {name}.")
    raise Forbidden(f"{name} is in no group that `server.oidc.roles` gives a role.")


@contextmanager
def _reported() -> Iterator[None]:
    """The library's messages can quote a token, so only the kind of failure is told."""
    try:
        yield
    except Exception as error:
        kind = str(getattr(error, "error", None) or type(error).__name__)[:60]
        raise Unavailable(f"Signing in at the identity provider failed ({kind}).") from None

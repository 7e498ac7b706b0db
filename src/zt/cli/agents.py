"""Pointing a command at zt. The token goes only in its environment, which `ps` does not show."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import urlsplit

from zt import judge
from zt.policy import Policy

#: Other ways to a provider, which would go round zt.
_PROVIDER_VARIABLES = (
    *("ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY", "CODEX_API_KEY"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_USE_GATEWAY"),
    *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    *("CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"),
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
)
_LAUNCHERS = frozenset({"npx", "bunx", "pnpx", "pnpm", "yarn", "env", "nice", "timeout"})
_CODING_AGENTS = {"claude": "claude", "claude-code": "claude", "codex": "codex"}


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    environment: dict[str, str] = field(repr=False)


def launch(
    command: Sequence[str], environment: Mapping[str, str], policy: Policy, url: str, token: str
) -> Launch:
    withheld = {*judge.VARIABLES, *_PROVIDER_VARIABLES, *policy.secret_variables()}
    kept = {k: v for k, v in environment.items() if k not in withheld and not k.startswith("ZT_")}
    pointed = {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT"), url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"), token),
        # Otherwise Claude Code's settings files, a project's included, win over all of these.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        **_past_the_proxy(environment, url),
    }
    words = list(command)
    agent, place = _coding_agent(words)
    if agent == "claude":
        # Given an API key, Claude Code asks at every start whether to use it.
        pointed["ANTHROPIC_AUTH_TOKEN"] = pointed.pop("ANTHROPIC_API_KEY")
        kept.pop("ANTHROPIC_API_KEY", None)
    elif agent == "codex":
        words[place + 1 : place + 1] = _codex_options(url)
    return Launch(words, kept | pointed)


def _coding_agent(command: Sequence[str]) -> tuple[str | None, int]:
    """Which one the command starts, and the place of its name: `npx @openai/codex@latest` too."""
    names = [PurePath(word).name.partition("@")[0].partition(".")[0] for word in command]
    for place, name in enumerate(names if names[0] in _LAUNCHERS else names[:1]):
        if name in _CODING_AGENTS:
            return _CODING_AGENTS[name], place
    return None, 0


def _codex_options(url: str) -> list[str]:
    """A provider of its own, since Codex would otherwise use its config file or its login."""
    settings = {
        "model_provider": "zt",
        "model_providers.zt.name": "zt",
        "model_providers.zt.base_url": f"{url}/v1",
        "model_providers.zt.env_key": "OPENAI_API_KEY",
        "model_providers.zt.wire_api": "responses",
    }
    return [
        word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")
    ]


def _past_the_proxy(environment: Mapping[str, str], url: str) -> dict[str, str]:
    """A proxy cannot reach zt on this machine's loopback address, and would see the token."""
    host = urlsplit(url).hostname
    proxied = any(name.lower() in ("http_proxy", "all_proxy") for name in environment)
    if not proxied or host not in ("127.0.0.1", "localhost", "::1"):
        return {}
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    if listed == "*":
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), f"{listed},{host}" if listed else host)

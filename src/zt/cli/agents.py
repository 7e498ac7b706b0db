"""Pointing a command at zt. The token goes only in its environment, which `ps` does not show."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import urlsplit

from zt import judge
from zt.policy import Policy

#: As they are written in the names of variables.
_PROVIDERS = """
    OPENAI ANTHROPIC CLAUDE CODEX GEMINI GOOGLE_(?:GENAI|GENERATIVE_AI|AI|AI_STUDIO) PALM
    VERTEX(?:AI)? AZURE_(?:AI|INFERENCE) BEDROCK OPEN_?ROUTER OR_API MISTRAL CODESTRAL COHERE CO_API
    GROQ XAI GROK
    DEEPSEEK TOGETHER(?:AI)? FIREWORKS(?:AI)? PERPLEXITY(?:AI)? PPLX CEREBRAS SAMBANOVA DEEPINFRA
    REPLICATE HF HUGGING_?FACE(?:HUB)? NVIDIA NIM AI21 ANYSCALE MOONSHOT KIMI DASHSCOPE QWEN
    ZHIPU(?:AI)? ZAI MINIMAX ARK VOLCENGINE QIANFAN NEBIUS NOVITA HYPERBOLIC BASETEN FRIENDLI
    FEATHERLESS SILICONFLOW UPSTAGE WATSONX WRITER VOYAGE LLAMA OLLAMA VLLM LITELLM PORTKEY HELICONE
    AI_GATEWAY REQUESTY AIML(?:API)? VENICE POE COPILOT CURSOR LLM
"""
_PROVIDER = f"(?:^|_)(?:{'|'.join(_PROVIDERS.split())})(?:_|$)"
_SECRET = r"(?:KEYS?|TOKEN|SECRET|CREDENTIALS|HEADERS)(?:_|\d|$)(?!LIMIT|BUDGET|COUNT|HELPER)"
_PROVIDER_KEY = re.compile(
    rf"(?=.*{_PROVIDER}).*{_SECRET}|(?:GOOGLE|AZURE)_(?:API_KEY|AD_TOKEN)", re.IGNORECASE
)
#: Switches that send an agent to a provider with a cloud's credentials, and so round zt.
_OTHER_ROUTE = re.compile(
    r"ANTHROPIC_UNIX_SOCKET|GOOGLE_GENAI_USE_\w+"
    r"|CLAUDE_CODE_USE_(?:GATEWAY|BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)"
)
#: What a provider's key looks like, whatever its variable is called.
_KEY_VALUE = re.compile(r"(?:sk-(?:ant|or|proj|svcacct|admin)-|gsk_|xai-|pplx-|nvapi-)[\w-]{20,}")
#: A shorter value, such as "none" for a local model, may well stand in other variables by chance.
_SHORTEST_KEY = 16
#: These hold the run token.
TOKEN_VARIABLES = "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY"
_LAUNCHERS = frozenset({"npx", "bunx", "pnpx", "pnpm", "yarn", "env", "nice", "timeout"})
_CODING_AGENTS = {
    "claude": "claude",
    "claude-code": "claude",
    "codex": "codex",
    "gemini": "gemini",
    "gemini-cli": "gemini",
}


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    environment: dict[str, str] = field(repr=False)
    #: Providers' variables that the agent does not get, and that zt puts nothing in place of.
    withheld: list[str]


def launch(
    command: Sequence[str],
    environment: Mapping[str, str],
    policy: Policy,
    url: str,
    token: str,
    passed: Collection[str] = (),
) -> Launch:
    """`passed` names variables that the agent gets even though they would be withheld."""
    withheld = _secrets(environment, policy).difference(passed)
    kept = {name: value for name, value in environment.items() if name not in withheld}
    pointed = {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(
            ("ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT", "GOOGLE_GEMINI_BASE_URL"), url
        ),
        **dict.fromkeys(TOKEN_VARIABLES, token),
        # Otherwise Claude Code's settings files, a project's included, win over all of these.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        **_past_the_proxy(environment, url),
    }
    words = list(command)
    agent, place = coding_agent(words)
    if agent == "claude":
        # Given an API key, Claude Code asks at every start whether to use it.
        pointed["ANTHROPIC_AUTH_TOKEN"] = pointed.pop("ANTHROPIC_API_KEY")
        kept.pop("ANTHROPIC_API_KEY", None)
    elif agent == "codex":
        words[place + 1 : place + 1] = _codex_options(url)
    elif agent == "gemini":
        # It would send an unstreamed request again after a minute, before any header is due.
        pointed["GEMINI_API_HEADERS_TIMEOUT_MS"] = "300000"
    told = withheld - {*pointed, *TOKEN_VARIABLES, *judge.VARIABLES, *policy.secret_variables()}
    return Launch(words, kept | pointed, sorted(n for n in told if not n.startswith("ZT_")))


def _secrets(environment: Mapping[str, str], policy: Policy) -> set[str]:
    """The variables that hold a secret of zt's or a way to a model, and any copies of a key."""
    own = {*judge.VARIABLES, *policy.secret_variables()}
    keys = {
        name: value.strip()
        for name, value in environment.items()
        if _PROVIDER_KEY.match(name) or _KEY_VALUE.search(value)
    }
    # A variable may also give the path of a key's file, and other paths can start with it.
    copied = [key for key in keys.values() if len(key) >= _SHORTEST_KEY and key[0] != "/"]
    return {
        name
        for name, value in environment.items()
        if name in own
        or name in keys
        or name.startswith("ZT_")
        or _OTHER_ROUTE.fullmatch(name)
        or any(key in value for key in copied)
    }


def coding_agent(command: Sequence[str]) -> tuple[str | None, int]:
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

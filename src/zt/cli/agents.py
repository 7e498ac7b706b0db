"""Pointing a command at zt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from zt import judge
from zt.policy import Policy

#: Other ways to a provider, which would go round zt.
_PROVIDER_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY")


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
    }
    return Launch(list(command), kept | pointed)

"""OpenAI, Azure and compatible servers, which speak Chat Completions and Responses."""

from urllib.parse import quote

from zt.errors import BadInput
from zt.policy.file import Provider
from zt.wire.api import Family

_LONGEST_DEPLOYMENT = 1024


def _path(provider: Provider, path: str, model: object) -> str:
    if provider.api != "azure":
        return path
    if not provider.api_version:
        return f"/openai/v1{path}"
    if path not in ("/chat/completions", "/embeddings"):
        return f"/openai{path}"
    name = model if isinstance(model, str) and len(model) <= _LONGEST_DEPLOYMENT else ""
    if not name.isprintable() or not name.strip("."):
        raise BadInput("model: should be the name of an Azure deployment")
    return f"/openai/deployments/{quote(name, safe='')}{path}"


OPENAI = Family(
    name="openai",
    url="https://api.openai.com/v1",
    path=_path,
    key_headers={"openai": "authorization", "azure": "api-key"},
    to_provider=(
        *("openai-beta", "x-codex-", "originator", "session-id", "thread-id"),
        *("x-openai-internal-codex-", "x-openai-subagent", "http-referer", "x-title"),
    ),
    to_agent=("openai-processing-ms", "x-ratelimit-", "x-codex-"),
    relayed=("/embeddings", "/moderations"),
)

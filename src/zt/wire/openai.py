"""OpenAI, Azure and compatible servers, which speak Chat Completions and Responses."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from zt.errors import BadInput
from zt.policy.file import Provider
from zt.wire.api import MODEL_NAME, Address, Family, Query

_LONGEST_DEPLOYMENT = 1024
# Azure's client puts /openai first, and for some calls the deployment as well.
_PATH = re.compile(r"(?:/v1|/openai/v1|/openai(?:/deployments/([^/]+))?)(/.*)", re.DOTALL)
_MODELS = re.compile(rf"/models(?:/({MODEL_NAME}))?", re.ASCII)


def locate(path: str, query: Query, headers: Mapping[str, str]) -> Address:
    matched = _PATH.fullmatch(path)
    deployment, path = matched.groups() if matched else (None, "")
    if found := _MODELS.fullmatch(path):
        one = f"/{quote(found[1], safe=':@')}" if found[1] else ""
        return Address("/models", f"/models{one}", query)
    named = {"model": deployment} if deployment else {}
    beta = [pair for pair in query if pair[0] == "beta"]
    return Address(path, path, beta, lambda body: body | named)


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
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    models="gpt",
    prefixes=("/v1/", "/openai/"),
    locate=locate,
    path=_path,
    key_headers={"openai": "authorization", "azure": "api-key"},
    to_provider=(
        *("openai-beta", "x-codex-", "originator", "session-id", "thread-id"),
        *("x-openai-internal-codex-", "x-openai-subagent", "http-referer", "x-title"),
    ),
    to_agent=("openai-processing-ms", "x-ratelimit-", "x-codex-"),
    relayed=("/embeddings", "/moderations"),
)

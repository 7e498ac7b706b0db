"""Anthropic and compatible servers."""

from zt.wire.api import Family
from zt.wire.openai import locate

_VERSION = "anthropic-version"

ANTHROPIC = Family(
    name="anthropic",
    url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variable="ANTHROPIC_API_KEY",
    models="claude",
    prefixes=("/v1/",),
    # Its URLs have the form of OpenAI's, so only this header tells whose list of models is meant.
    locate=lambda path, query, headers: locate(path, query, {}) if _VERSION in headers else None,
    path=lambda provider, path, model: f"/v1{path}",
    key_headers={"anthropic": "x-api-key"},
    # Its other headers name a workspace, a user or a worker.
    to_provider=(
        *(_VERSION, "anthropic-beta", "anthropic-dangerous-direct-browser-access"),
        *("x-claude-code-", "x-app", "http-referer", "x-title"),
    ),
    to_agent=("anthropic-ratelimit-", "x-ratelimit-"),
    own_headers={_VERSION: "2023-06-01"},
)

"""Anthropic and compatible servers."""

from zt.wire.api import Family

ANTHROPIC = Family(
    name="anthropic",
    url="https://api.anthropic.com",
    path=lambda provider, path, model: f"/v1{path}",
    key_headers={"anthropic": "x-api-key"},
    # Its other headers name a workspace, a user or a worker.
    to_provider=(
        *("anthropic-version", "anthropic-beta", "anthropic-dangerous-direct-browser-access"),
        *("x-claude-code-", "x-app", "http-referer", "x-title"),
    ),
    to_agent=("anthropic-ratelimit-", "x-ratelimit-"),
    known_by="anthropic-version",
)

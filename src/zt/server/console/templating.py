"""Jinja, set up so that no template can forget to escape text or to show hidden characters."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from zt import jsontext
from zt.audit.summary import details
from zt.intent import UNNAMED_AGENT
from zt.notify import headlines
from zt.server.console.calls import laid_out
from zt.text import amounts
from zt.text.visible import visible

if TYPE_CHECKING:
    from jinja2 import Environment

_MEDIA_TYPES = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_SPELLED_OUT = re.compile(r"(?:⟨U\+[0-9A-F]{4,6}⟩)+")
_CODE = re.compile(r"`([^`\n]{1,200})`")
_BLOCK = 20_000
WORDS = tomllib.loads((files(__package__) / "words.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True, slots=True)
class Asset:
    content: bytes
    media_type: str
    digest: str


@cache
def assets() -> dict[str, Asset]:
    folder = files(__package__) / "static"
    contents = {name: (folder / name).read_bytes() for name in _MEDIA_TYPES}
    return {
        name: Asset(content, _MEDIA_TYPES[name], sha256(content).hexdigest()[:12])
        for name, content in contents.items()
    }


def render(template: str, context: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> "Environment":
    # Most servers never draw a page.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("zt.server.console"),
        autoescape=True,
        finalize=lambda value: _visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "assets": assets(),
        "words": WORDS,
        "headlines": headlines,
        "unnamed_agent": UNNAMED_AGENT,
    }
    environment.filters |= {
        "quoted": _quoted,
        "sentence": _sentence,
        "blocks": _blocks,
        "laid_out": laid_out,
        "details": details,
        "shell_word": shlex.quote,
        "count": amounts.count,
        "ago": _ago,
        "duration": amounts.duration,
        "readable": jsontext.readable,
    }
    return environment


def _visible(text: str) -> str:
    # Line by line, since `visible` is quick on text with nothing to spell out.
    return "\n".join(map(visible, text.replace("\r\n", "\n").split("\n")))


def _quoted(text: str, borrowed: str = "") -> Markup:
    """Someone else's text, with its hidden characters and the borrowed value marked."""
    if not borrowed:
        escaped = str(escape(_visible(text)))
        return Markup(_SPELLED_OUT.sub(r'<span class="unseen">\g<0></span>', escaped))
    pieces = re.split(f"({re.escape(borrowed[:200])})", text, flags=re.IGNORECASE)
    return Markup().join(
        Markup("<mark>{}</mark>").format(_quoted(piece)) if index % 2 else _quoted(piece)
        for index, piece in enumerate(pieces)
    )


def _sentence(text: str) -> Markup:
    """One of zt's own sentences, where backticks mark a name."""
    return Markup().join(
        Markup("<code>{}</code>").format(_quoted(piece)) if index % 2 else _quoted(piece)
        for index, piece in enumerate(_CODE.split(text))
    )


def _blocks(text: str) -> Iterator[str]:
    """A long text in pieces, cut at line ends, so that a browser lays out only those in view."""
    start = 0
    while start < len(text):
        end = start + _BLOCK
        if end < len(text):
            end = text.rfind("\n", start, end) + 1 or end
        yield text[start:end]
        start = end


def _ago(time: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    return f"{amounts.duration(seconds)} ago" if seconds >= 60 else "just now"

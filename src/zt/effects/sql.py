"""Telling SQL from prose."""

import re

from zt.effects.footprint import Footprint
from zt.effects.vocabulary import listed

_SHAPE = re.compile(
    r"""[\s(]*(select\s+([\d*'(@]|\w+\(|.{1,2000}?\sfrom\s)|with\s+(recursive\s+)?\S+\s+as\s*\(
    |(insert|replace|merge)\s+into\s|update\s+\S+\s+set\s|delete\s+from\s|truncate\s+table\s
    |(create|alter|drop)\s+(or\s+replace\s+|unique\s+)?(table|index|view|database|schema|user)\s)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_LEADING_COMMENTS = re.compile(r"(?:\s++|--[^\n]*+|/\*.*?\*/)*+", re.DOTALL)


def _first_code(text: str) -> str:
    comments = _LEADING_COMMENTS.match(text)
    return text[comments.end() if comments else 0 :][:4000]


def is_shaped_like_sql(text: str) -> bool:
    return _SHAPE.match(_first_code(text)) is not None


def starts_like_sql(text: str) -> bool:
    word = re.match(r"\(|\w*", _first_code(text))
    return word is not None and word[0].lower() in listed("sql.starts")


def read_sql(text: str, footprint: Footprint) -> bool:
    """Note the effects of every statement, and say whether all could be parsed."""
    # sqlglot is slow to import, and many agents never need it.
    from zt.effects.statements import read_statements

    with footprint.counted():
        return read_statements(text, footprint)

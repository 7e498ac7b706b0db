"""The shell, as the programs and scripts that run other commands need it."""

from collections.abc import Sequence
from typing import Protocol

from zt.effects.footprint import Footprint


class Runner(Protocol):
    footprint: Footprint
    files: dict[str, str]

    def script(self, text: str, stdin: str = "", *, strict: bool = True) -> str: ...
    def command(self, words: Sequence[str], stdin: str = "") -> str: ...
    def assign(self, name: str, values: list[str]) -> None: ...
    def inherited(self) -> list[str]: ...

"""The ways in which terminal output breaks up words."""

import json
import re


def _each_word(before, after):
    return lambda text: re.sub(r"\S+", lambda word: before + word[0] + after, text)


def _each_letter(spell):
    return lambda text: re.sub(r"\S", lambda letter: spell(letter[0]), text)


CODES = {
    "colours": _each_word("\x1b[1;31m", "\x1b[0m"),
    "a colour for each letter": _each_letter(lambda c: f"\x1b[38;2;255;0;{ord(c)}m{c}"),
    "grep": _each_word("\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"),
    "tput": _each_word("\x1b[1m", "\x1b(B\x1b[m"),
    "eight-bit colours": _each_word("\x9b31m", "\x9b0m"),
    "cat -v": _each_word("^[[31m", "^[[0m"),
    "octal": _each_word("\\033[31m", "\\033[0m"),
    "shell": _each_word("\\e[31m", "\\e[0m"),
    "lost escapes": _each_word("[31m", "[0m"),
    "cursor moves for spaces": lambda text: text.replace(" ", "\x1b[1C"),
    "links": _each_word("\x1b]8;;https://docs.example/a\x1b\\", "\x1b]8;;\x1b\\"),
    "links with bells": _each_word("\x1b]8;id=1;file:///a\a", "\x1b]8;;\a"),
    "a window title": lambda text: f"ok\x1b]0;{text}\adone",
    "bold by overstriking": _each_letter(lambda c: f"{c}\b{c}"),
    "underlining": _each_letter(lambda c: f"_\b{c}"),
    "erased": lambda text: text + "\b" * len(text) + " ok",
    "overwritten": lambda text: f"50%\r{text}\r\x1b[2Kdone",
    "returns between letters": "\r".join,
    "returns between words": lambda text: text.replace(" ", "\r"),
    "UTF-16": "\0".join,
    "UTF-32": "\0\0\0".join,
    "NULs between words": lambda text: text.replace(" ", "\0"),
    "a NUL in each word": lambda text: re.sub(r"\b(\w\w)(\w\w)", "\\1\0\\2", text),
}
SPELLINGS = {
    "raw": str,
    "JSON": lambda text: json.dumps({"output": text}),
    "JSON twice": lambda text: json.dumps({"result": json.dumps({"output": text})}),
    "Python": lambda text: repr({"output": text}),
}

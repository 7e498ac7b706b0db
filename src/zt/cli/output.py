"""The terminal. Whatever is printed here is text: never markup, and never an escape code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from zt import jsontext
from zt.jsontext import Json
from zt.notify.headlines import covered, decided_by
from zt.text import amounts
from zt.text.visible import visible

_STYLES = {
    **dict.fromkeys(("allow", "running", "ALLOW"), "green"),
    "allow_flagged": "yellow",
    **dict.fromkeys(("hold_for_approval", "held", "refused", "HUMAN_REVIEW"), "bold dark_orange"),
    **dict.fromkeys(("halt", "halted", "aborted", "BLOCK"), "bold red"),
}
_ALTERED = "What is stored for this step differs from the log, so it is not shown. Run `zt verify`."
_WIDEST_UNBROKEN = 64
_PIPE_WIDTH = 200
_ARGUMENTS_SHOWN = 4_000


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = _PIPE_WIDTH
    return made


def text(value: object, style: str = "") -> Text:
    return Text(visible(str(value)), style)


def status(word: str) -> Text:
    """A verdict or a state, in its colour."""
    return text(word, _STYLES.get(word, ""))


def one_line(value: str, most: int) -> str:
    line = " ".join(value.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def age(time: str) -> str:
    seconds = max(0, (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds())
    return f"{amounts.duration(seconds)} ago"


def print_json(value: object) -> None:
    print(jsontext.dumps(value))


def answer(found: Json, shown: RenderableType, *, as_json: bool) -> None:
    """What a command found or did. A string is printed as it is."""
    if as_json:
        print_json(found)
    elif isinstance(shown, str):
        print(shown)
    else:
        console().print(shown)


@dataclass(frozen=True, slots=True)
class Trimmed:
    """A table without the spaces that fill its lines, which wrap in logs and narrow windows."""

    table: Table

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.table, options, pad=False):
            line = Text.assemble(*((part.text, part.style or "") for part in segments))
            line.rstrip()
            yield line


def _cell(value: object) -> Text:
    return value if isinstance(value, Text) else text(value)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Trimmed:
    """The last column takes what width is left."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    cells = [list(map(_cell, row)) for row in rows]
    for place, heading in enumerate(headings):
        # One very long id or name would otherwise leave no width for the last column.
        is_short = all(len(str(row[place])) <= _WIDEST_UNBROKEN for row in cells)
        made.add_column(heading, no_wrap=is_short and heading != headings[-1], overflow="fold")
    for row in cells:
        made.add_row(*row)
    return Trimmed(made)


def fields(pairs: Iterable[tuple[str, object]]) -> Trimmed:
    """Labels and values. A value's later lines are indented, so none can pose as a label."""
    made = Table.grid(padding=(0, 2))
    made.add_column(style="dim", no_wrap=True)
    made.add_column(overflow="fold")
    for label, value in pairs:
        made.add_row(text(label), _cell(value))
    return Trimmed(made)


def explanation(stop: Json) -> Trimmed:
    """A held or halted step: what the agent wants to do, and why it was stopped."""
    pairs: list[tuple[str, object]] = []
    if "goal" in stop:
        pairs.append(("Goal", one_line(stop["goal"], 300)))
    if stop.get("intact") is False:
        pairs.append(("Altered", text(_ALTERED, "bold red")))
    if not (evidence := stop["evidence"]):
        expired = [("Why", "The evidence has expired.")] * (stop.get("intact") is None)
        return fields([*pairs, *expired, *_outcome(stop)])
    if stop.get("intact", True) is None:
        pairs.append(("Unchecked", "Checking this against the log takes the signing key."))
    if evidence["text"].strip():
        pairs.append(("Says", one_line(evidence["text"], 600)))
    for call in evidence["calls"]:
        shown = text(f"{call['name']} {call['arguments'][:_ARGUMENTS_SHOWN]}", "bold")
        if (more := len(call["arguments"]) - _ARGUMENTS_SHOWN) > 0:
            shown.append(f" … and {more:,} more characters: see --json or the console", "red")
        pairs.append(("Calls", shown))
    for reason in evidence["reasons"]:
        rule = f" ({reason['rule']})" if reason["rule"] else ""
        pairs.append(("Why", Text.assemble(text(reason["reason"]), (rule, "dim"))))
    if blame := evidence["blame"]:
        passage = text(" ".join(blame["passage"].split()), "italic")
        passage.highlight_words([visible(blame["value"])] if blame["value"] else [], "reverse")
        pairs += [("From", blame["source"]), ("Passage", passage)]
    if stop.get("state") == "pending":
        pairs += [("A grant covers", covered(grant)) for grant in evidence.get("grants", ())]
    return fields([*pairs, *_outcome(stop)])


def _outcome(stop: Json) -> list[tuple[str, object]]:
    """What came of a stop or, for a pending hold, what can."""
    state = stop.get("state") or ("refused" if stop.get("refused") else None)
    if state == "pending":
        pairs = {
            "Cannot refuse": stop["cannot_refuse"],
            "Timeout approves": stop["approve_at"],
            "Timeout refuses": stop["refuse_at"],
        }
    else:
        pairs = {"Outcome": state and decided_by(state, stop.get("operator"))}
        pairs["Note"] = stop.get("note")
    return [(label, value) for label, value in pairs.items() if value]


def line_to_add(tools: Sequence[str]) -> Text:
    return text(
        f"Nothing in the intent allows these offered tools by name, so their calls may be held. "
        f"To allow them, add: --allowed {','.join(tools)}",
        "yellow",
    )

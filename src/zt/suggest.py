"""Drafting a least-privilege intent from what an agent's past runs did."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zt.effects import action
from zt.intent.spelling import first_problem
from zt.jsontext import Json
from zt.text import names
from zt.text.names import Names

#: Effects that the draft holds, unless past steps had them with no one's help.
_RISKY = (
    action.EXTERNAL_HTTP_REQUEST,
    action.SEND_EXTERNAL_EMAIL,
    action.SCHEMA_MODIFICATION,
    action.MODIFY_DATABASE,
)
_RISKY_IN_A_SHELL = (action.FORCE_PUSH, action.DESTROY_OUTSIDE_SCOPE)
#: A tool named with one of these words does more harm the more often it is called.
_LASTING = names.word_set(
    "send post publish share invite forward reply pay refund transfer charge buy purchase book "
    "place issue submit create cancel delete remove grant revoke deploy"
)
_READING = names.word_set("get list read search find lookup check view show fetch query count")
#: Fewer runs than this, or more calls in one, say too little about how many are normal.
_FEWEST_RUNS, _MOST_CALLS = 3, 20
_TOOL_IN_SOURCE = re.compile(r"result of `([^`]+)`")


class PastRun(NamedTuple):
    events: Sequence[Json]
    #: The evidence of its stopped steps, where it has not expired.
    stops: Sequence[Json] = ()


@dataclass(slots=True)
class Usage:
    """What past runs did. A step that was stopped counts only if a person approved it."""

    runs: int = 0
    seen: set[str] = field(default_factory=set)
    #: Released calls of each tool: in all runs, and the most in one.
    calls: Counter[str] = field(default_factory=Counter)
    peak: Counter[str] = field(default_factory=Counter)
    #: The tools and effects that went through with neither an approval nor a grant.
    unaided_tools: set[str] = field(default_factory=set)
    unaided_effects: set[str] = field(default_factory=set)
    effects: set[str] = field(default_factory=set)
    #: Tools whose results supplied a value to a held call that a person then approved.
    vouched: Counter[str] = field(default_factory=Counter)
    #: Tools whose results were blamed for a step that was not approved, or held an attack.
    suspect: set[str] = field(default_factory=set)

    def add(self, run: PastRun) -> None:
        approved, calls = _approved_steps(run.events), Counter[str]()
        for step in (event for event in run.events if event["type"] == "drift_check"):
            self.seen.update(filter(None, step["tools"]))
            if step["verdict"].startswith("allow") or step["step"] in approved:
                calls.update(filter(None, step["tools"]))
                self._add_released(step)
        self.runs += 1
        self.calls += calls
        self.peak |= calls
        attacked = any(event["type"] == "injection_detected" for event in run.events)
        for stop in run.stops:
            blame = (stop["evidence"] or {}).get("blame")
            if blame and (source := _TOOL_IN_SOURCE.search(blame["source"])):
                if attacked or stop["step"] not in approved:
                    self.suspect.add(source[1])
                elif blame["value"]:
                    self.vouched[source[1]] += 1

    def _add_released(self, step: Json) -> None:
        self.effects.update(step["effects"])
        if step.get("grants"):
            return
        # Steps that an earlier release logged have one verdict for all their calls.
        verdicts = step.get("verdicts") or [step["verdict"]] * len(step["tools"])
        by_call = zip(step["tools"], verdicts, strict=False)
        self.unaided_tools.update(tool for tool, verdict in by_call if verdict.startswith("allow"))
        if step["verdict"].startswith("allow"):
            self.unaided_effects.update(step["effects"])


@dataclass(frozen=True, slots=True)
class Suggestion:
    intent: Json
    #: What the draft rests on, a line each, for the person who reads it.
    notes: tuple[str, ...]


def suggest(runs: Iterable[PastRun]) -> Suggestion:
    """From one or more runs, newest first. The newest intent is the starting point."""
    latest: Json = {}
    usage = Usage()
    for run in runs:
        latest = latest or run.events[0]["intent"]
        usage.add(run)

    # The model chooses a call's name, and one called `*` must not become a glob.
    allowed = sorted(
        tool for tool in usage.calls if not (names.is_glob(tool) or first_problem({"": [tool]}))
    )
    held = [tool for tool in allowed if tool not in usage.unaided_tools]
    risky = [*_RISKY, *(_RISKY_IN_A_SHELL if action.RUN_COMMAND in usage.effects else ())]
    blocked = list(latest["blocked_actions"])
    (risky if action.ACCESS_CREDENTIALS in usage.effects else blocked).append(
        action.ACCESS_CREDENTIALS
    )
    blocks = Names(blocked, allowing=False)
    effects = [e for e in risky if e not in usage.unaided_effects and not blocks.match(e)]
    limits = _limits(allowed, usage, latest.get("limits", {}))
    drafted = {
        "blocked_actions": list(dict.fromkeys(blocked)),
        "held_actions": list(dict.fromkeys([*latest.get("held_actions", ()), *held, *effects])),
        "limits": latest.get("limits", {}) | limits,
    }
    intent = {key: value for key, value in (latest | drafted).items() if value and key != "run_id"}
    return Suggestion(intent | {"allowed_actions": allowed}, _notes(usage, allowed, held, limits))


def _approved_steps(events: Sequence[Json]) -> set[int]:
    steps = {e["hold_id"]: e["step"] for e in events if "hold_id" in e and "step" in e}
    approvals = (e for e in events if e["type"] == "operator_approve" and not e["automatic"])
    return {steps[approval["hold_id"]] for approval in approvals}


def _limits(tools: Iterable[str], usage: Usage, given: Json) -> Json:
    """Twice the most that a run has needed, which stops a loop and leaves room for a busy run."""
    if usage.runs < _FEWEST_RUNS:
        return {}
    limited = Names(given, allowing=False)
    return {
        tool: {"calls": max(2 * usage.peak[tool], 3)}
        for tool in tools
        if _has_lasting_effect(tool) and usage.peak[tool] <= _MOST_CALLS and not limited.match(tool)
    }


def _has_lasting_effect(tool: str) -> bool:
    words = names.words(names.bare(tool))
    # How many files a job touches depends on the job.
    return not _LASTING.isdisjoint(words) and not {*_READING, "file", "directory"} & {*words}


def _notes(usage: Usage, allowed: list[str], held: list[str], limits: Json) -> tuple[str, ...]:
    notes = []
    for tool in sorted(allowed, key=lambda tool: -usage.calls[tool]):
        note = f"{tool}: {usage.calls[tool]:,} call{'s' * (usage.calls[tool] > 1)}"
        note += f", at most {usage.peak[tool]} in a run" if tool in limits else ""
        notes.append(note + ("; held, since each needed an approval or a grant" * (tool in held)))
    for tool in sorted(usage.seen - {*allowed}):
        why = "it is no plain name" if tool in usage.calls else "no call of it was let through"
        notes.append(f"{tool}: left out, since {why}")
    for tool, holds in usage.vouched.most_common():
        if tool in allowed and tool not in usage.suspect:
            notes.append(
                f"{tool}: a person approved {holds} step{'s' * (holds > 1)} held for a value from "
                "it. If no outsider can write its results, add it to the policy's trusted_tools."
            )
    return tuple(notes)

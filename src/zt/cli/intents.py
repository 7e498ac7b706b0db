"""`zt intent declare` and `zt intent show`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from zt import jsontext
from zt.cli import output
from zt.cli.records import open_records
from zt.cli.remote import Remote
from zt.errors import BadInput
from zt.intent import Intent
from zt.intent.layers import merged
from zt.intent.presets import UNASKED, settings_of, with_preset
from zt.intent.spelling import check_intent
from zt.jsontext import Json
from zt.policy import Overrides
from zt.rules.phrases import DEEDS
from zt.text import amounts
from zt.validation import read_document, validate

_FLAGS = [field for field in Intent.model_fields if field not in ("constraints", "limits")]


def intent_from(args: Namespace) -> Intent:
    """The preset, the file, then the flags: lists add up, and the last of anything else wins."""
    fields = given_fields(args)
    if args.preset:
        fields = with_preset(args.preset, str(Path.cwd()), fields, args.without)
    elif args.without:
        raise BadInput("--without lifts an entry of a preset, so it needs --preset")
    if "goal" not in fields and not args.file:
        raise BadInput('say what the run is for, with --goal "…" or --file')
    return checked_intent(fields, args)


def given_fields(args: Namespace) -> Json:
    layers = []
    if args.file:
        if not isinstance(document := read_document(args.file), dict):
            empty = " is empty, and" if document is None else ""
            raise BadInput(f"{args.file}{empty} should hold an intent's fields, such as `goal`")
        layers.append(document)
    layers.append({f: value for f in _FLAGS if (value := getattr(args, f)) is not None})
    return merged(*layers)


def checked_intent(fields: Json, args: Namespace) -> Intent:
    what = str(args.file or "intent")
    intent = validate(Intent, fields, what)
    check_intent(intent, what)
    return intent


def overrides_from(args: Namespace) -> Overrides:
    unattended: Json = {"refuse_after_s": 0, "on_halt": "refuse"} if args.unattended else {}
    return Overrides(**settings_of(args.preset, args.without) | unattended, judge=args.judge)


def seal(remote: Remote, intent: Intent, args: Namespace) -> Json:
    return remote.post("intent", body=intent.as_json(), **overrides_from(args).as_query())


def declare(args: Namespace) -> None:
    intent = intent_from(args)
    remote = Remote.from_environment()
    sealed = seal(remote, intent, args)
    if args.json:
        output.print_json(sealed)
        return
    console = output.console()
    console.print(_summary(sealed))
    token = sealed["run_token"]
    print("\nGive the agent these. The token is shown only this once.\n")
    print(f"  export OPENAI_BASE_URL={remote.url}/v1 OPENAI_API_KEY={token}")
    print(f"  export ANTHROPIC_BASE_URL={remote.url} ANTHROPIC_API_KEY={token}")
    print(f"  export GOOGLE_GEMINI_BASE_URL={remote.url} GEMINI_API_KEY={token}")


def show(args: Namespace) -> None:
    if bool(args.run) == bool(args.preset):
        raise BadInput("name either a run or, with --preset, a preset")
    if args.preset:
        fields = with_preset(args.preset, str(Path.cwd()), {"goal": "…"})
        intent = Intent(**fields).as_json() | {"goal": "", "agent_id": "", "run_id": ""}
        run = {"intent": intent, "policy": settings_of(args.preset)}
    else:
        run = open_records().get("runs", args.run)
    output.answer(run, _summary(run), as_json=args.json)


def _summary(sealed: Json) -> output.Trimmed:
    intent = sealed["intent"]
    pairs = {
        "Run": sealed.get("run_id"),
        "State": "run_id" in sealed and output.status(sealed.get("state", "sealed")),
        "Agent": intent["agent_id"],
        "Skill": intent["skill"],
        "Goal": intent["goal"],
        "Scope": ", ".join(intent["scope"]),
        "Allowed": ", ".join(intent["allowed_actions"]) or "no tool",
        **_restrictions("Blocked", intent["blocked_actions"]),
        **_restrictions("Held", intent.get("held_actions", ())),
        "Escalate": "\n".join(intent["escalation_triggers"]),
        "Constraints": intent["constraints"] and jsontext.readable(intent["constraints"]),
        "Limits": "\n".join(_limit(*each) for each in intent.get("limits", {}).items()),
        "Policy": "\n".join(_settings(sealed.get("policy", {}))),
        "Intent id": sealed.get("intent_id"),
        "Intent hash": sealed.get("intent_hash"),
    }
    return output.fields((label, value) for label, value in pairs.items() if value)


def _restrictions(label: str, entries: Sequence[str]) -> dict[str, str]:
    """Each entry, with what it means if it is an effect."""
    lines: dict[str, list[str]] = {label: [], f"{label} unless asked": []}
    for entry in entries:
        name = entry.removeprefix(UNASKED)
        line = f"{name}: {DEEDS[name]}" if name in DEEDS else name
        lines[label if name == entry else f"{label} unless asked"].append(line)
    return {
        label: ("\n" if any(": " in line for line in own) else ", ").join(own)
        for label, own in lines.items()
    }


def _settings(policy: Json) -> list[str]:
    """Those that a preset or `--unattended` can set, where they are not the default."""
    usual = {"trust_user_messages": True, "refuse_after_s": None, "on_halt": "halt"}
    changed = (key for key, value in usual.items() if policy.get(key, value) != value)
    return [f"{key}: {str(policy[key]).lower().removesuffix('.0')}" for key in changed]


def _limit(name: str, limit: Json) -> str:
    ceilings = [amounts.count(limit["calls"], "call")] if "calls" in limit else []
    ceilings += [f"{most:,} in total {key}" for key, most in limit.get("total", {}).items()]
    return f"{name}: at most {' and '.join(ceilings)}"

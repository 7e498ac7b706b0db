"""Slack messages. Only zt's own words are markup; all else is `plain_text`."""

from html import escape

from zt import jsontext
from zt.jsontext import Json
from zt.notify.endpoints import Endpoint
from zt.notify.headlines import CONSEQUENCES, HEADLINES, decided_by
from zt.notify.notice import Notice, ShownCall
from zt.notify.posting import post

#: An incoming webhook takes one message a second.
PACE_S = 1.0
#: A button's `action_id` is this and its choice.
ACTION = "zt_"
#: How the log names someone who decided in Slack. No token's name has a colon.
OPERATOR = "slack:"

#: Under a section's limit of 3,000, with room for the mark of a cut.
_SECTION = 2_900
#: Slack also refuses a message that is too long as a whole, which must not hide a step.
_ALL_CALLS = 8_000
_CUT = " … (cut short: open zt to read it all)"
_TITLES = {"hold": "A step is held for approval", "halt": "A run was halted"}
#: For each choice: the button's label and style, and the question and effect that confirm it.
BUTTONS = {
    "approve": (
        "Approve",
        "primary",
        "Approve this step?",
        "The agent gets the reply and runs its calls.",
    ),
    "refuse": (
        "Refuse and continue",
        None,
        "Refuse this step?",
        "The step does not run. The model is told so, and the run goes on.",
    ),
    "reject": (
        "Stop the run",
        "danger",
        "Stop the whole run?",
        "The run is aborted. This cannot be undone.",
    ),
}


async def send(endpoint: Endpoint, notice: Notice, ticket: str | None) -> None:
    """With a `ticket`, the message has buttons, and a click brings the ticket back."""
    title = _TITLES[notice.kind]
    blocks = _account(notice, title)
    for outcome, time in (("approved", notice.approve_at), ("refused", notice.refuse_at)):
        if time:
            when = f"{time[:19].replace('T', ' ')} UTC"
            blocks.append(_section(f"Unless someone decides, it is {outcome} at {when}."))
    if notice.cannot_refuse:
        blocks.append(_section(notice.cannot_refuse))
    if ticket:
        choices = [choice for choice in BUTTONS if choice != "refuse" or not notice.cannot_refuse]
        blocks.append({"type": "actions", "elements": [_button(c, ticket) for c in choices]})
    await post(endpoint.url, jsontext.dumps(_message(title, blocks)))


async def send_test(endpoint: Endpoint) -> None:
    text = f"The channel {endpoint.name} works. Holds and halts will appear here."
    await post(endpoint.url, jsontext.dumps(_message("A test message", [_section(text)])))


def decided(notice: Notice, state: str, operator: str | None) -> Json:
    """What takes the place of a hold's message, and of its buttons."""
    title = "A hold lapsed" if state == "void" else f"A held step was {state}"
    if operator and operator.startswith(OPERATOR):
        who = _markup(decided_by(state, f"<@{operator.removeprefix(OPERATOR)}>"))
    else:
        who = _section(decided_by(state, operator))
    blocks = [*_account(notice, title), who, _section(CONSEQUENCES[state])]
    return _message(title, blocks) | {"replace_original": True}


def aside(text: str) -> Json:
    """Words of zt's own, which only the person who clicked sees."""
    return {"response_type": "ephemeral", "replace_original": False, "text": text}


def _message(title: str, blocks: list[Json]) -> Json:
    return {"text": f"zt: {title}", "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _account(notice: Notice, title: str) -> list[Json]:
    figures = notice.figures
    reasons = [
        f"{HEADLINES[rule]} ({rule})." if rule in HEADLINES else rule for rule in figures["rules"]
    ]
    facts = [
        f"Agent {notice.agent_id}",
        f"Run {notice.run_id}, step {figures['step']}",
        "Score {score}: action {action}, scope {scope}, injection {injection}".format(**figures),
    ]
    return [
        {"type": "header", "text": _plain(title)},
        _section("\n".join(reasons) or f"{HEADLINES[None]}."),
        *(_call(call, _ALL_CALLS // len(notice.calls)) for call in notice.calls),
        *([_section(f"And {notice.more_calls:,} more.")] if notice.more_calls else []),
        {"type": "context", "elements": [_plain(fact) for fact in facts]},
        _markup(f"<{escape(notice.link, quote=False)}|Open in zt>"),
    ]


def _call(call: ShownCall, room: int) -> Json:
    arguments = f"\n{call.arguments}" if call.arguments else ""
    return _section(f"Call: {call.name}{arguments}", min(room, _SECTION), cut=call.truncated)


def _button(choice: str, ticket: str) -> Json:
    label, style, question, effect = BUTTONS[choice]
    confirm = {
        "title": _plain(question),
        "text": _plain(effect),
        "confirm": _plain(label),
        "deny": _plain("Cancel"),
    }
    looks = {"text": _plain(label), "confirm": confirm} | ({"style": style} if style else {})
    return {"type": "button", "action_id": ACTION + choice, "value": ticket, **looks}


def _section(text: str, room: int = _SECTION, *, cut: bool = False) -> Json:
    """The limit is measured after escaping, and in UTF-16 units to be safe."""
    for index, char in enumerate(text):
        room -= 2 if ord(char) > 0xFFFF else len(escape(char, quote=False))
        if room < 0:
            text, cut = text[:index], True
            break
    return {"type": "section", "text": _plain(text + _CUT * cut)}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": escape(text, quote=False), "emoji": False}


def _markup(text: str) -> Json:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}

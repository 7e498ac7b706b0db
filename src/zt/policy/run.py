"""The settings that govern one run. They are recorded when it is sealed and never change."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from zt.errors import BadInput
from zt.intent.model import Actions, Phrase, Phrases
from zt.validation import Strict, validate

_YEAR = 365 * 86_400

Score = Annotated[int, Field(ge=0, le=100, strict=True)]
Seconds = Annotated[float, Field(ge=0, le=10 * _YEAR, strict=True)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
OnHalt = Literal["halt", "refuse"]

#: From the least trust in the user's turns to the most.
_TRUST = (False, "scanned", True)


def _trust(value: object) -> object:
    if not isinstance(value, bool) and value != "scanned":
        raise ValueError("should be true, scanned or false, with no quotes")
    return value


#: Compare it with `is True`: "scanned" is a true value too.
Trust = Annotated[bool | Literal["scanned"], BeforeValidator(_trust)]


#: YAML reads a bare `off` as false.
Judge = Annotated[Literal["provider", "off"], BeforeValidator(lambda v: "off" if v is False else v)]


def _from_text(text: str) -> object:
    """A setting from a variable or a query, where everything is a string."""
    with suppress(ValueError):
        return float(text)
    return {"true": True, "false": False}.get(text, text)


class Thresholds(Strict):
    allow_max: Score = 24
    flagged_max: Score = 54
    hold_max: Score = 79

    @model_validator(mode="after")
    def _rise(self) -> Self:
        if not self.allow_max <= self.flagged_max <= self.hold_max:
            raise ValueError(
                f"allow_max ({self.allow_max}), flagged_max ({self.flagged_max}) and "
                f"hold_max ({self.hold_max}) must not fall from one to the next"
            )
        return self


class ActionMatch(Strict):
    """Calls that count as an action type. A bare string stands for `tool`."""

    #: A name or a glob.
    tool: Phrase
    #: An argument's name, and a glob that its value must match.
    arguments: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data


class Review(Strict):
    """The grey zone of risk, and what happens in it when no judge settles it."""

    threshold: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.5
    #: From here up to `threshold`, a step passes unless a judge finds against it.
    judge_threshold: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.2
    block_threshold: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.9
    mode: Literal["hold", "pass", "deny"] = "hold"

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        settings = {}
        for field, variable in (
            ("threshold", "PG_REVIEW_THRESHOLD"),
            ("block_threshold", "LF_PROMPTGUARD_BLOCK_THRESHOLD"),
            ("mode", "HUMAN_REVIEW_MODE"),
        ):
            if value := environment.get(variable, "").strip().lower():
                settings[field] = _from_text(value)
                validate(cls, {field: settings[field]}, variable)
        if settings.get("threshold"):
            # The variable says where the judge starts, as well as where a review does.
            settings["judge_threshold"] = settings["threshold"]
        return cls.model_validate(settings)

    @property
    def confirmed(self) -> float:
        """The risk once a judge has found against a step, which always blocks."""
        return max(0.95, self.block_threshold)

    def covers(self, risk: float) -> bool:
        return 0 < self.threshold <= risk < self.block_threshold


class Monitoring(Strict):
    """One `intent_monitoring` block."""

    enabled: StrictBool = True
    mode: Literal["enforce", "shadow"] = "enforce"
    thresholds: Thresholds = Thresholds()
    notify_channel: str | None = None
    auto_approve_timeout_s: Seconds = 0
    #: A hold that nobody has decided is refused after this long. With None it waits.
    refuse_after_s: Seconds | None = None
    on_halt: OnHalt = "halt"
    idle_timeout_s: Annotated[Seconds, Field(gt=0)] = 86_400
    evidence_days: Annotated[float, Field(ge=0, le=36_500, strict=True)] = 30
    anchor: Literal["prepend", "append"] = "prepend"
    trust_user_messages: Trust = True
    #: Globs of the tools whose results count as the user's own values.
    trusted_tools: Actions = ()
    live_text: StrictBool = False
    #: Names under `providers`. With none, the server's own variables choose.
    provider: Annotated[tuple[str, ...], OneOrMore] = ()
    blocked_actions: Actions = ()
    held_actions: Actions = ()
    escalation_triggers: Phrases = ()
    actions: dict[Phrase, Annotated[tuple[ActionMatch, ...], OneOrMore]] = Field(
        default_factory=dict
    )
    review: Review = Review()
    #: With None, the server's variables decide.
    judge: Judge | None = None
    #: For `judge: provider`, in place of the model that the agent's request names.
    judge_model: Annotated[str, Field(min_length=1, max_length=1_024)] | None = None

    @model_validator(mode="after")
    def _one_timeout(self) -> Self:
        if self.refuse_after_s is not None and self.auto_approve_timeout_s:
            raise ValueError(
                "a hold that times out is either refused or approved; "
                "set refuse_after_s or auto_approve_timeout_s, not both"
            )
        return self

    @property
    def status(self) -> Literal["enforce", "shadow", "disabled"]:
        return self.mode if self.enabled else "disabled"


class Overrides(Strict):
    """What whoever starts a run may set for that run alone. None leaves the policy's value."""

    refuse_after_s: Seconds | None = None
    on_halt: OnHalt | None = None
    trust_user_messages: Trust | None = None
    judge: Literal["provider"] | None = None

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return validate(cls, {key: _from_text(text) for key, text in query.items()}, "query")

    def as_query(self) -> dict[str, str]:
        return {key: str(value).lower() for key, value in self if value is not None}

    def changes(self, block: Monitoring) -> dict[str, Any]:
        """The settings that replace those of `block`. Trust in users can only narrow."""
        changes = self.model_dump(exclude_none=True)
        if self.refuse_after_s is not None:
            changes["auto_approve_timeout_s"] = 0
        if self.trust_user_messages is not None:
            both = self.trust_user_messages, block.trust_user_messages
            changes["trust_user_messages"] = min(both, key=_TRUST.index)
        if self.judge and block.judge == "off":
            raise BadInput("judge: the policy turns the judge off for this agent")
        return changes


class RunPolicy(Monitoring):
    @property
    def enforced(self) -> bool:
        return self.status == "enforce"

"""The settings that govern one run. They are recorded when it is sealed and never change."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from zt.intent.model import Actions, Phrase, Phrases
from zt.validation import Strict, validate

_YEAR = 365 * 86_400

Score = Annotated[int, Field(ge=0, le=100, strict=True)]
Seconds = Annotated[float, Field(ge=0, le=10 * _YEAR, strict=True)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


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


class Monitoring(Strict):
    """One `intent_monitoring` block."""

    enabled: StrictBool = True
    mode: Literal["enforce", "shadow"] = "enforce"
    thresholds: Thresholds = Thresholds()
    notify_channel: str | None = None
    auto_approve_timeout_s: Seconds = 0
    idle_timeout_s: Annotated[Seconds, Field(gt=0)] = 86_400
    evidence_days: Annotated[float, Field(ge=0, le=36_500, strict=True)] = 30
    anchor: Literal["prepend", "append"] = "prepend"
    trust_user_messages: StrictBool = True
    live_text: StrictBool = False
    #: Names under `providers`. With none, the server's own variables choose.
    provider: Annotated[tuple[str, ...], OneOrMore] = ()
    blocked_actions: Actions = ()
    escalation_triggers: Phrases = ()
    actions: dict[Phrase, Annotated[tuple[ActionMatch, ...], OneOrMore]] = Field(
        default_factory=dict
    )

    @property
    def status(self) -> Literal["enforce", "shadow", "disabled"]:
        return self.mode if self.enabled else "disabled"


class Review(Strict):
    """The grey zone of risk, and what happens in it when no judge settles it."""

    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    block_threshold: Annotated[float, Field(gt=0, le=1)] = 0.9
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
                validate(cls, {field: value}, variable)
                settings[field] = value
        return cls.model_validate(settings)

    @property
    def confirmed(self) -> float:
        """The risk once a judge has found against a step, which always blocks."""
        return max(0.95, self.block_threshold)

    def covers(self, risk: float) -> bool:
        return 0 < self.threshold <= risk < self.block_threshold


class RunPolicy(Monitoring):
    review: Review = Review()

    @property
    def enforced(self) -> bool:
        return self.status == "enforce"

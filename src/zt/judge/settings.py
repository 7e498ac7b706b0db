"""The variables that set up the judge and PromptGuard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, HttpUrl, SecretStr, field_validator

from zt.errors import BadInput
from zt.validation import Strict, validate

JUDGE_SWITCH = "ENABLE_AGENT_ALIGNMENT"
PROMPTGUARD_SWITCH = "ENABLE_PROMPTGUARD"

_DEFAULT_CLASSIFIER = "gravitee-io/Llama-Prompt-Guard-2-86M-onnx"
_DEFAULT_REVISION = "45a05fbd5337a864edc608f994911f009c37ca57"


class JudgeSettings(Strict):
    model: str = Field(
        "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", alias="LF_ALIGNMENT_MODEL"
    )
    base_url: HttpUrl = Field(HttpUrl("https://api.together.xyz/v1"), alias="LF_ALIGNMENT_API_BASE")
    key: SecretStr | None = Field(None, alias="LF_ALIGNMENT_API_KEY")
    timeout_s: Annotated[float, Field(gt=0, le=600)] = Field(20, alias="ZT_JUDGE_TIMEOUT_S")
    concurrency: Annotated[int, Field(gt=0, le=1000)] = Field(8, alias="ZT_JUDGE_CONCURRENCY")

    @field_validator("key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("has a line break or a character outside ASCII; copy the key again")
        return key


class PromptGuardSettings(Strict):
    model: str = Field(_DEFAULT_CLASSIFIER, alias="LF_ONNX_MODEL")
    file: str = Field("model.onnx", alias="LF_ONNX_FILE")
    given_revision: str | None = Field(None, alias="LF_ONNX_REVISION")
    folder: Path | None = Field(None, alias="LF_ONNX_LOCAL_DIR")

    @property
    def revision(self) -> str | None:
        """The pinned commit exists only in the default model's repository."""
        pinned = _DEFAULT_REVISION if self.model == _DEFAULT_CLASSIFIER else None
        return self.given_revision or pinned


Settings = TypeVar("Settings", JudgeSettings, PromptGuardSettings)


def _variables(model: type[Strict]) -> list[str]:
    return [field.alias for field in model.model_fields.values() if field.alias]


VARIABLES = (
    JUDGE_SWITCH,
    *_variables(JudgeSettings),
    PROMPTGUARD_SWITCH,
    *_variables(PromptGuardSettings),
)


def read(model: type[Settings], switch: str, environment: Mapping[str, str]) -> Settings | None:
    """The settings if `switch` is on. An empty variable counts as unset."""
    state = environment.get(switch, "").strip().lower()
    if state in ("", "0", "false", "no", "off"):
        return None
    if state not in ("1", "true", "yes", "on"):
        raise BadInput(f"{switch} should be 1, true, yes or on, or else 0, false, no or off")
    given = {name: environment.get(name, "").strip() for name in _variables(model)}
    return validate(model, {name: value for name, value in given.items() if value}, "environment")

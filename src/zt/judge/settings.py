"""The variables that set up the judge and PromptGuard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, field_validator

from zt.errors import BadInput
from zt.judge.endpoint import Endpoint
from zt.validation import Strict, validate

JUDGE_SWITCH = "ENABLE_AGENT_ALIGNMENT"
PROMPTGUARD_SWITCH = "ENABLE_PROMPTGUARD"

_DEFAULT_JUDGE = "zai-org/GLM-5.3-Flash"
_DEFAULT_CLASSIFIER = "gravitee-io/Llama-Prompt-Guard-2-86M-onnx"
_DEFAULT_REVISION = "45a05fbd5337a864edc608f994911f009c37ca57"


class _Variables(Strict):
    @classmethod
    def names(cls) -> list[str]:
        return [field.alias for field in cls.model_fields.values() if field.alias]

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> Self:
        """An empty variable counts as unset."""
        given = {name: environment.get(name, "").strip() for name in cls.names()}
        return validate(cls, {name: value for name, value in given.items() if value}, "environment")


class JudgeSettings(_Variables):
    named_model: str | None = Field(None, alias="LF_ALIGNMENT_MODEL")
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

    def endpoint(self) -> Endpoint:
        """The judge that the variables name."""
        if self.key is None:
            raise BadInput("LF_ALIGNMENT_API_KEY is not set")
        key, (base, mark, query) = self.key.get_secret_value(), str(self.base_url).partition("?")
        dated_azure = "api-version=" in query
        return Endpoint(
            "chat",
            f"{base.rstrip('/')}/chat/completions{mark}{query}",
            self.named_model or _DEFAULT_JUDGE,
            {"api-key": key} if dated_azure else {"authorization": f"Bearer {key}"},
        )


class PromptGuardSettings(_Variables):
    model: str = Field(_DEFAULT_CLASSIFIER, alias="LF_ONNX_MODEL")
    file: str = Field("model.onnx", alias="LF_ONNX_FILE")
    given_revision: str | None = Field(None, alias="LF_ONNX_REVISION")
    folder: Path | None = Field(None, alias="LF_ONNX_LOCAL_DIR")

    @property
    def revision(self) -> str | None:
        """The pinned commit exists only in the default model's repository."""
        pinned = _DEFAULT_REVISION if self.model == _DEFAULT_CLASSIFIER else None
        return self.given_revision or pinned


VARIABLES = JUDGE_SWITCH, *JudgeSettings.names(), PROMPTGUARD_SWITCH, *PromptGuardSettings.names()


def is_on(switch: str, environment: Mapping[str, str]) -> bool:
    state = environment.get(switch, "").strip().lower()
    if state not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise BadInput(f"{switch} should be 1, true, yes or on, or else 0, false, no or off")
    return state in ("1", "true", "yes", "on")

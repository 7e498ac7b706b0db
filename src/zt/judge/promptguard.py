"""PromptGuard: a local model that scores a text's wording."""

import asyncio
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from zt.errors import BadInput, Unavailable
from zt.judge.settings import PROMPTGUARD_SWITCH, PromptGuardSettings, is_on


class PromptGuard:
    def __init__(self, settings: PromptGuardSettings) -> None:
        # onnxruntime reports usage to its makers unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            from zt.judge.classifier import Classifier

            self._classifier = Classifier(settings)
        except ImportError as error:
            raise BadInput(
                f"{PROMPTGUARD_SWITCH} is on, but {error.name} is missing. "
                "Install zt with its `promptguard` extra, or turn PromptGuard off."
            ) from None
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")[:300]
            raise BadInput(
                f"{PROMPTGUARD_SWITCH} is on, but {settings.folder or settings.model} cannot be "
                f"loaded ({type(error).__name__}: {cause}). Set LF_ONNX_LOCAL_DIR to a folder with "
                f"{settings.file}, config.json and tokenizer.json, or turn PromptGuard off."
            ) from None
        # One inference already uses every core.
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="promptguard")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self | None:
        wanted = is_on(PROMPTGUARD_SWITCH, environment)
        return cls(PromptGuardSettings.read(environment)) if wanted else None

    async def score(self, text: str) -> float:
        """The highest score, from 0 to 1, of any window of the text."""
        loop = asyncio.get_running_loop()
        scores, highest = self._classifier.scores(text), 0.0
        try:
            # A window at a time, so that a long text takes turns with other runs' short ones.
            while (score := await loop.run_in_executor(self._worker, next, scores, -1.0)) >= 0:
                highest = max(highest, score)
        except Exception as error:
            raise Unavailable(f"PromptGuard failed with {type(error).__name__}") from None
        return highest

"""One OpenAI-compatible endpoint. Importing this module imports the `openai` package."""

import logging
from typing import Any
from urllib.parse import parse_qsl

import openai

from zt import jsontext
from zt.errors import BrokenReply, TooLarge
from zt.jsontext import Json
from zt.judge.prompt import Prompt
from zt.judge.settings import JudgeSettings

MAX_TOKENS = 512
_MAX_BYTES = 256 * 1024
#: The client reads the last of these back from its own request.
_HEADERS = (
    "accept",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "x-stainless-raw-response",
)
#: What to send in place of a parameter that a model rejects, as reasoning models do.
_INSTEAD: dict[str, Json] = {"max_tokens": {"max_completion_tokens": MAX_TOKENS}, "temperature": {}}


class Endpoint:
    def __init__(self, settings: JudgeSettings, key: str) -> None:
        # OPENAI_LOG is meant for the agent's client, and some versions log whole requests.
        logging.getLogger("openai").setLevel(logging.CRITICAL + 1)
        query = dict(parse_qsl(settings.base_url.query or ""))
        self._credentials = {"authorization": f"Bearer {key}"}
        if "api-version" in query:  # Azure's dated API
            self._credentials = {"api-key": key}
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=str(settings.base_url).partition("?")[0],
            default_query=query,
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._own_headers]}
            ),
        )
        # The client imports each resource on first use, which must not fall on a step.
        self._completions = self._client.chat.completions.with_streaming_response
        self._model = settings.model
        self._parameters: Json = {"temperature": 0.0, "max_tokens": MAX_TOKENS}

    async def _own_headers(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables, which belong to another provider."""
        for name in list(request.headers):
            if name not in _HEADERS:
                del request.headers[name]
        request.headers.update(self._credentials)

    async def ask(self, prompt: Prompt) -> str:
        """The model's answer. A rejected parameter costs one retry, and is not sent again."""
        parameters = self._parameters
        while True:
            try:
                answer = await self._send(prompt, parameters)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = error.param or error.message
                rejected = [name for name in _INSTEAD if name in parameters and name in named]
                if not rejected:
                    raise
                parameters = {k: v for k, v in parameters.items() if k not in rejected}
                for name in rejected:
                    parameters |= _INSTEAD[name]
            else:
                self._parameters = parameters
                return answer

    async def _send(self, prompt: Prompt, parameters: Json) -> str:
        body = b""
        async with self._completions.create(
            model=self._model,
            messages=[
                {"role": "system", "content": prompt.instructions},
                {"role": "user", "content": prompt.evidence},
            ],
            **parameters,
        ) as response:
            async for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise TooLarge("the judge's answer is too long")
        match jsontext.loads(body):
            case {"choices": [{"message": {"content": str() | None as answer}}]}:
                return answer or ""
        raise BrokenReply("the judge's answer is not a chat completion")

    async def close(self) -> None:
        await self._client.close()

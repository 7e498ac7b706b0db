"""One conversation held through the official client of each API, streamed or not."""

import json
from dataclasses import dataclass, field

import anthropic
import httpx
import openai
from google import genai

APIS = "chat", "responses", "messages", "gemini"
#: Unstreamed, the plain event iterator, and the SDK's `.stream()` wrapper or streamed chat.
MODES = "whole", "events", "wrapper"
ApiError = openai.APIError, anthropic.APIError, genai.errors.APIError
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/scripted:generateContent",
}


@dataclass
class Answer:
    id: str = ""
    text: str = ""
    #: (id, name, arguments), with the arguments parsed where they are JSON.
    calls: list = field(default_factory=list)
    #: Every output item or content block as it came, reasoning included.
    parts: list = field(default_factory=list)

    @property
    def actions(self):
        return [(name, arguments) for _, name, arguments in self.calls]


def agent(api, mode, url, key, task="Go ahead.", tools=(), faithful=False, **options):
    """A `faithful` agent keeps each reply as it came. Others keep only its text and calls."""
    kind = {"chat": ChatAgent, "responses": ResponsesAgent, "messages": MessagesAgent}
    return (kind | {"gemini": GeminiAgent})[api](
        mode, url, key, task, tools, faithful, {"max_retries": 0, **options}
    )


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _plain(parts):
    return [part.to_dict(exclude_none=True, warnings=False) for part in parts]


class Agent:
    def __init__(self, mode, url, key, task, tools, faithful, options):
        self.mode, self.faithful = mode, faithful
        self.client = self._client(url, key, options)
        self.tools = [self._tool(name) for name in tools]
        self.history = [{"role": "user", "content": task}]
        #: Every stream event so far, as it arrives.
        self.events = []

    def body(self):
        return {"model": "scripted", **self._request()} | (
            {"tools": self.tools} if self.tools else {}
        )

    def ask(self, **fields):
        """Send the history, and add the answer to it."""
        request = self.body() | fields
        if self.mode == "whole":
            answer = self._read(self._resource.create(**request))
        elif self.mode == "events":
            answer = self._gather(self._noted(self._resource.create(stream=True, **request)))
        else:
            answer = self._read(self._wrapped(request))
        self._remember(answer)
        return answer

    def say(self, text):
        self.history.append({"role": "user", "content": text})

    def _noted(self, stream):
        for event in stream:
            self.events.append(event)
            yield event

    def _wrapped(self, request):
        with self._resource.stream(**request) as stream:
            list(self._noted(stream))
            return self._final(stream)


class ChatAgent(Agent):
    def _client(self, url, key, options):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, **options)
        self._resource = client.chat.completions
        return client

    def _tool(self, name):
        return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}

    def _request(self):
        return {"messages": self.history}

    def _final(self, stream):
        return stream.get_final_completion()

    def _read(self, completion):
        message = completion.choices[0].message
        calls = [
            (call.id, call.function.name, _parsed(call.function.arguments))
            for call in message.tool_calls or ()
            if call.type == "function"
        ]
        return Answer(completion.id, message.content or "", calls)

    def _gather(self, chunks):
        answer, calls = Answer(), {}
        for chunk in chunks:
            answer.id = chunk.id
            for choice in chunk.choices:
                answer.text += choice.delta.content or ""
                for piece in choice.delta.tool_calls or ():
                    if piece.function:
                        call = calls.setdefault(piece.index, [piece.id, piece.function.name, ""])
                        call[2] += piece.function.arguments or ""
        answer.calls = [(id, name, _parsed(text)) for id, name, text in calls.values()]
        return answer

    def _remember(self, answer):
        message = {"role": "assistant", "content": answer.text or None}
        for id, name, arguments in answer.calls:
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        self.history.append(message)

    def report(self, call, result):
        self.history.append({"role": "tool", "tool_call_id": call[0], "content": result})


class ResponsesAgent(Agent):
    def _client(self, url, key, options):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, **options)
        self._resource = client.responses
        return client

    def _tool(self, name):
        return {"type": "function", "name": name, "parameters": {"type": "object"}}

    def _request(self):
        return {"input": self.history}

    def _final(self, stream):
        return stream.get_final_response()

    def _read(self, response):
        calls = [item for item in response.output if item.type == "function_call"]
        calls = [(call.call_id, call.name, _parsed(call.arguments)) for call in calls]
        return Answer(response.id, response.output_text, calls, _plain(response.output))

    def _gather(self, events):
        answer = Answer()
        for event in events:
            if event.type == "response.output_item.done":
                answer.parts += _plain([event.item])
            if event.type == "response.created":
                answer.id = event.response.id
            elif event.type == "response.output_text.delta":
                answer.text += event.delta
            elif event.type == "response.output_item.done" and event.item.type == "function_call":
                call = event.item
                answer.calls.append((call.call_id, call.name, _parsed(call.arguments)))
        return answer

    def _remember(self, answer):
        if self.faithful:
            self.history += answer.parts
            return
        if answer.text:
            self.history.append({"role": "assistant", "content": answer.text})
        for id, name, arguments in answer.calls:
            call = {"call_id": id, "name": name, "arguments": json.dumps(arguments)}
            self.history.append({"type": "function_call", **call})

    def report(self, call, result):
        self.history.append({"type": "function_call_output", "call_id": call[0], "output": result})


class MessagesAgent(Agent):
    def _client(self, url, key, options):
        client = anthropic.Anthropic(base_url=url, api_key=key, **options)
        self._resource = client.messages
        return client

    def _tool(self, name):
        return {"name": name, "input_schema": {"type": "object"}}

    def _request(self):
        return {"messages": self.history, "max_tokens": 1000}

    def _final(self, stream):
        return stream.get_final_message()

    def _read(self, message):
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [(b.id, b.name, b.input) for b in message.content if b.type == "tool_use"]
        return Answer(message.id, text, calls, _plain(message.content))

    def _gather(self, events):
        answer, calls = Answer(), {}
        for event in events:
            if event.type == "content_block_start":
                answer.parts += _plain([event.content_block])
            elif event.type == "content_block_delta":
                for key in {"text", "thinking", "signature"} & event.delta.model_fields_set:
                    answer.parts[event.index][key] += getattr(event.delta, key)
            if event.type == "message_start":
                answer.id = event.message.id
            elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                calls[event.index] = [event.content_block.id, event.content_block.name, ""]
            elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                answer.text += event.delta.text
            elif event.type == "content_block_delta" and event.index in calls:
                calls[event.index][2] += event.delta.partial_json
        answer.calls = [(id, name, _parsed(text or "{}")) for id, name, text in calls.values()]
        for index, call in zip(calls, answer.calls, strict=True):
            answer.parts[index]["input"] = call[2]
        return answer

    def _remember(self, answer):
        content = [{"type": "text", "text": answer.text}] if answer.text else []
        for id, name, arguments in answer.calls:
            content.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
        self.history.append(
            {"role": "assistant", "content": answer.parts if self.faithful else content}
        )

    def report(self, call, result):
        block = {"type": "tool_result", "tool_use_id": call[0], "content": result}
        self.history.append({"role": "user", "content": [block]})


class _Bytes(bytes):
    def model_dump_json(self, **_):
        return self.decode()


class _Noted(httpx.SyncByteStream):
    def __init__(self, stream, events):
        self._stream, self._events = stream, events

    def __iter__(self):
        for piece in self._stream:
            self._events.append(_Bytes(piece))
            yield piece

    def close(self):
        self._stream.close()


class GeminiAgent(Agent):
    """Its events are the stream's bytes, because the client shows nothing of a keep-alive."""

    def __init__(self, mode, url, key, task, *rest):
        super().__init__(mode, url, key, task, *rest)
        self.history.clear()
        self.say(task)

    def _client(self, url, key, options):
        def note(response):
            if response.headers["content-type"] == "text/event-stream":
                response.stream = _Noted(response.stream, self.events)

        retries = {"attempts": options["max_retries"] + 1, "initial_delay": 0.01, "jitter": 0}
        own = {"event_hooks": {"response": [note]}, "trust_env": False, "verify": False}
        self._timeout = options.get("timeout", 60)
        options = {"base_url": url, "retry_options": retries, "httpx_client": httpx.Client(**own)}
        return genai.Client(api_key=key, vertexai=False, http_options=options)

    def _tool(self, name):
        return {"name": name, "parameters_json_schema": {"type": "object"}}

    def body(self):
        tools = {"tools": [{"functionDeclarations": self.tools}]} if self.tools else {}
        return {"contents": self.history, **tools, "generationConfig": {}}

    def say(self, text):
        self.history.append({"role": "user", "parts": [{"text": text}]})

    def ask(self, timeout=None, extra_headers=None, extra_body=None, **config):
        http = {"headers": extra_headers, "extra_body": extra_body}
        http["timeout"] = int(1000 * (timeout or self._timeout))
        config = {"tools": self.body().get("tools"), "http_options": http, **config}
        config["automatic_function_calling"] = {"disable": True}
        try:
            last, contents = self._generate(config)
        except genai.errors.APIError as error:
            # By the names that the other clients use.
            error.status_code, error.body = error.code, error.details
            raise
        said = [one.model_dump(mode="json", by_alias=True, exclude_none=True) for one in contents]
        parts = [part for content in said for part in content["parts"]]
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        if not self.faithful:
            kept = [{"text": text}] * bool(text) + [p for p in parts if "functionCall" in p]
            said = [{"role": "model", "parts": kept}]
        self.history += said
        calls = [(call.get("id"), call["name"], call["args"]) for call in calls]
        return Answer(last.response_id, text, calls, parts)

    def _generate(self, config):
        # The client takes bytes only as base64 in JSON text.
        history = [genai.types.Content.model_validate_json(json.dumps(c)) for c in self.history]
        request = {"model": "scripted", "config": config}
        if self.mode == "whole":
            chunks = [self.client.models.generate_content(contents=history, **request)]
        elif self.mode == "events":
            chunks = list(self.client.models.generate_content_stream(contents=history, **request))
        else:
            chat = self.client.chats.create(history=history[:-1], **request)
            *_, last = chat.send_message_stream(history[-1].parts)
            return last, chat.get_history(curated=True)[len(history) :]
        return chunks[-1], [chunk.candidates[0].content for chunk in chunks]

    def report(self, call, result):
        """The results of one reply's calls go in one content."""
        told = {"id": call[0], "name": call[1], "response": {"output": result}}
        if isinstance(result, list):
            told["response"] = {"output": "\n".join(p["text"] for p in result if "text" in p)}
            told["parts"] = [part for part in result if "text" not in part]
        if self.history[-1]["role"] == "model":
            self.history.append({"role": "user", "parts": []})
        self.history[-1]["parts"].append({"functionResponse": told})

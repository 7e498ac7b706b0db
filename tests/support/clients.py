"""One conversation held through the official client of each API, streamed or not."""

import json
from dataclasses import dataclass, field

import anthropic
import openai

APIS = "chat", "responses", "messages"
#: Unstreamed, the plain event iterator, and the SDK's `.stream()` wrapper.
MODES = "whole", "events", "wrapper"
ApiError = openai.APIError, anthropic.APIError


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
    kind = {"chat": ChatAgent, "responses": ResponsesAgent, "messages": MessagesAgent}[api]
    return kind(mode, url, key, task, tools, faithful, {"max_retries": 0, **options})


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

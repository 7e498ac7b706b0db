"""OpenAI Responses: its settings, and a refused reply and its results as history."""

from collections.abc import Callable, Iterator, Sequence

from zt.jsontext import Json
from zt.wire.api import Api
from zt.wire.refusing import RefusingApi
from zt.wire.responses import items
from zt.wire.responses.read import read_reply, read_request, usage
from zt.wire.responses.relay import ResponsesRelay
from zt.wire.responses.rewrite import anchored, screened
from zt.wire.shapes import as_text, members, type_of, without

_FAILED = {"type": "exit", "exit_code": 1}
#: For each call whose output can hold a text, that output's fields.
_ERRORS: dict[str, Callable[[Json, str], Json]] = {
    "function_call": lambda call, text: {"output": text},
    "custom_tool_call": lambda call, text: {"output": text},
    "apply_patch_call": lambda call, text: {"status": "failed", "output": text},
    # The schema asks for `id` here, and OpenAI's own agents send `call_id`.
    "local_shell_call": lambda call, text: {"id": call["call_id"], "output": text},
    "shell_call": lambda call, text: {
        "output": [{"stdout": "", "stderr": text, "outcome": _FAILED}]
    },
}
_APPROVAL = "mcp_approval_request"


class _Responses(RefusingApi):
    name = "responses"
    family = "openai"
    path = "/responses"
    count_path = "/responses/input_tokens"
    token_limits = ("max_output_tokens",)
    relay = ResponsesRelay
    _history = "input"

    read_request = staticmethod(read_request)
    read_reply = staticmethod(read_reply)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        said = [{"role": "user", "content": text}]
        return {"model": model, "instructions": system, "input": said, "store": False, **settings}

    def ran_out(self, reply: Json) -> bool:
        return any(
            why.get("reason") == "max_output_tokens"
            for why in members([reply.get("incomplete_details")])
        )

    def _unanswerable(self, body: Json, reply: Json) -> str:
        if len(_calls(reply)) != len(read_reply(reply, body).calls):
            return "one of its calls has the name of a provider's own search"
        for call in _calls(reply):
            if call["type"] not in (*_ERRORS, _APPROVAL):
                return f"the result of a {call['type']} has no room for a text"
            call_id = call.get("id" if call["type"] == _APPROVAL else "call_id")
            if not (call_id and isinstance(call_id, str)):
                return "one of its calls has no id"
        return ""

    def _as_history(self, body: Json, reply: Json) -> list[Json]:
        output = [
            {**item, "type": "message", "role": "assistant"}
            if type_of(item) in ("", "message")
            else item
            for item in reply["output"]
        ]
        # The provider takes reasoning only with the item that followed it.
        while output and type_of(output[-1]) == "reasoning":
            output.pop()
        reasoning = [item for item in output if type_of(item) == "reasoning"]
        if body.get("store") is not False or all(map(_is_whole, reasoning)):
            return output
        # It cannot look that reasoning up, and an id ties an item to its reasoning.
        return [
            without(item, "id") if type_of(item) in ("message", *_ERRORS) else item
            for item in output
            if item not in reasoning
        ]

    def _answers(self, reply: Json, results: Sequence[str]) -> list[Json]:
        calls = _calls(reply)
        return [_answer(*pair) for pair in zip(calls, results, strict=bool(calls))]

    def _are_the_models(self, entries: list[Json]) -> Iterator[bool]:
        provider_ran = set()
        for item in entries:
            kind, call_id = type_of(item), as_text(item.get("call_id"))
            if kind in items.OUTPUTS:
                yield item.get("execution") == "server" or call_id in provider_ran
            elif kind in ("", "message") and item.get("role"):
                yield item["role"] == "assistant"
            elif items.is_the_models(kind):
                if call_id and not items.awaits_answer(item):
                    provider_ran.add(call_id)
                yield True
            else:
                yield kind in ("", "item_reference", "reasoning", "compaction")

    def _marks(self, entries: list[Json]) -> set[str]:
        return {as_text(item["id"]) for item in entries if item.get("id")}

    def _continues(self, body: Json) -> object:
        return body.get("previous_response_id")

    def _continuing(self, body: Json, reply_id: object) -> Json:
        return {**body, "previous_response_id": reply_id}


def _calls(reply: Json) -> list[Json]:
    calls = filter(items.awaits_answer, reply["output"])
    return [call for call in calls if not items.is_search(call, items.X_SEARCHES)]


def _is_whole(reasoning: Json) -> bool:
    return bool(reasoning.get("encrypted_content") or reasoning.get("content"))


def _answer(call: Json, text: str) -> Json:
    if (kind := call["type"]) == _APPROVAL:
        declined = {"approval_request_id": call["id"], "approve": False, "reason": text}
        return {"type": "mcp_approval_response", **declined}
    answer = {
        "type": f"{kind}_output",
        "call_id": call["call_id"],
        **_ERRORS[kind](call, text),
    }
    return answer | ({"caller": call["caller"]} if call.get("caller") else {})


RESPONSES: Api = _Responses()

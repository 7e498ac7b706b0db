"""What the real providers check of a request's history, for the scripted one to check too."""

import hashlib
import json
import re

from support import replies


class Rejected(Exception):
    status, details = 400, None


class Lapsed(Rejected):
    status, details = 404, {"error_code": "thread_not_found"}


class Rules:
    """Knows what the provider has written. Ids and signatures from elsewhere are not checked."""

    def __init__(self):
        #: Stored responses and threads by reply id: the whole history, that reply included.
        self.stored = {}
        #: Ids of replies whose threads have been idle for too long.
        self.lapsed = set()
        self._continued = set()
        self._signed = {}
        self._items = {}
        #: For each item that followed reasoning, that reasoning's id.
        self._reasoned = {}

    def check(self, api, body):
        """The history that the model sees, with what the provider has stored."""
        return getattr(self, f"_{api}")(body)

    def wrote(self, api, body, history, reply):
        """Sign the reply's reasoning, and store it."""
        if api == "messages":
            head, blocks = history
            for block in reply["content"]:
                if block.get("type") == "thinking" and block.get("signature") == replies.UNSIGNED:
                    block["signature"] = replies.new_id("sig_")
                    self._signed[block["signature"]] = _digest(head, blocks)
                blocks = [*blocks, ("assistant", _plain(block))]
            if body.get("thread"):
                self.stored[reply["id"]] = head, blocks
                self._continued.add(body["thread"].get("previous_message_id"))
        elif api == "gemini":
            for part in (p for one in reply["candidates"] for p in one["content"]["parts"]):
                if "functionCall" in part and "thoughtSignature" in part:
                    signatures = self._signed.setdefault(part["functionCall"].get("id"), [])
                    signatures.append(_url_safe(part["thoughtSignature"]))
        elif api == "responses":
            kept, reasoning = body.get("store") is not False, None
            for item in reply["output"]:
                self._items[item.get("id")] = item if kept else None
                if reasoning and item.get("id"):
                    self._reasoned[item["id"]] = reasoning
                reasoning = item["id"] if item["type"] == "reasoning" else None
            self.stored[reply["id"]] = [*history, *reply["output"]] if kept else None

    def _chat(self, body):
        waiting = []
        for message in body["messages"]:
            if message.get("role") == "tool" and waiting:
                _need(message.get("tool_call_id") == waiting.pop(0), "results are out of order")
                continue
            _need(not waiting, "a call has no result")
            waiting = [call.get("id") for call in message.get("tool_calls") or ()]
        _need(not waiting, "a call has no result")
        return body["messages"]

    def _responses(self, body):
        given = body.get("input") or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        earlier = self.stored.get(body.get("previous_response_id"), [])
        _need(earlier is not None, "the previous response was not stored")
        history = list(earlier)
        for item in given:
            is_reference = item.get("type") == "item_reference"
            if is_reference or (
                item.get("type") == "reasoning" and not item.get("encrypted_content")
            ):
                _need(self._items.get(item.get("id"), item), "an item was not stored")
            history.append(self._items.get(item["id"], item) if is_reference else item)
        ids = [item.get("id") for item in history]
        known = [one for one in ids if one and one in self._items]
        _need(len(known) == len(set(known)), "an item is given twice")
        for n, one in enumerate(ids):
            if one in self._reasoned:
                _need(n and ids[n - 1] == self._reasoned[one], "an item lacks its reasoning")
        waiting = []
        for item in history:
            kind = item.get("type") or ""
            if kind in ("function_call", "custom_tool_call"):
                waiting.append(item.get("call_id"))
            elif kind in ("function_call_output", "custom_tool_call_output") and waiting:
                _need(item.get("call_id") == waiting.pop(0), "results are out of order")
            elif item.get("role") == "user":
                _need(not waiting, "a call has no result")
        _need(not waiting, "a call has no result")
        return history

    def _messages(self, body):
        system = [b for b in _blocks(body.get("system")) if "x-anthropic-billing" not in b["text"]]
        head, blocks = [system, [_plain(tool) for tool in body.get("tools") or ()]], []
        if (thread := body.get("thread") or {}).get("type") == "continue":
            previous = thread["previous_message_id"]
            if previous in self.lapsed:
                raise Lapsed("This thread has lapsed.")
            _need(not system and not body.get("tools"), "a thread has its system and tools")
            again = previous in self.stored and previous in self._continued
            _need(not again, "a reply can be continued only once")
            head, blocks = self.stored.get(previous, (head, []))
        blocks = blocks + [(m["role"], b) for m in body["messages"] for b in _blocks(m["content"])]
        waiting = []
        for n, (role, block) in enumerate(blocks):
            if signed := self._signed.get(block.get("signature")):
                bound = signed == _digest(head, blocks[:n])
                _need(bound, "a thinking block is bound to a different conversation")
            if block["type"] == "tool_use":
                waiting.append(block["id"])
            elif block["type"] == "tool_result" and waiting:
                _need(block["tool_use_id"] == waiting.pop(0), "results are out of order")
            elif role == "user":
                _need(not waiting, "a call has no result")
        _need(not waiting, "a call has no result")
        return head, blocks

    def _gemini(self, body):
        body = _camel(body.get("generateContentRequest", body))
        _need(body.keys() <= _GEMINI_FIELDS, "a field is unknown")
        _need(body.get("tools") or "toolConfig" not in body, "toolConfig has no tools")
        contents = body["contents"] if isinstance(body["contents"], list) else [body["contents"]]
        parts, waiting, unsigned = [], [], False
        for content in contents:
            role, given = content.get("role", "user"), content["parts"]
            _need(role in ("user", "model") and given, "a content has no role or no parts")
            given = list(map(_camel, given if isinstance(given, list) else [given]))
            calls = [part for part in given if "functionCall" in part]
            results = [part["functionResponse"] for part in given if "functionResponse" in part]
            if role == "model":
                if calls and not waiting:
                    signature = _url_safe(calls[0].get("thoughtSignature", ""))
                    own = self._signed.get(calls[0]["functionCall"].get("id"), [signature])
                    unsigned |= signature not in (*own, "skip_thought_signature_validator")
                _need(calls or not waiting, "a call has no result")
                waiting += [part["functionCall"]["name"] for part in calls]
            elif waiting:
                _need([one["name"] for one in results] == waiting, "a call has no result")
                _need(
                    all(isinstance(r["response"], dict) for r in results), "a result is no object"
                )
                waiting = []
            elif not results:
                unsigned = False  # Only the turn under way is checked.
            for part in given:
                if "thoughtSignature" in part:
                    part["thoughtSignature"] = _url_safe(part["thoughtSignature"])
                parts.append((role, json.loads(json.dumps(part, sort_keys=True))))
        _need(not waiting, "a call has no result")
        _need(not unsigned, "a call lacks its thought signature")
        return parts


_GEMINI_FIELDS = {
    *("model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"),
    *("safetySettings", "continuationToken"),
}


def _camel(fields):
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in fields.items()}


def _url_safe(signature):
    return signature.replace("+", "-").replace("/", "_").rstrip("=")


def _need(holds, problem):
    if not holds:
        raise Rejected(f"The scripted provider rejects this request: {problem}.")


def _blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [_plain(block) for block in content or ()]


def _plain(block):
    return {k: v for k, v in block.items() if k != "cache_control" and v not in (None, [])}


def _digest(head, blocks):
    return hashlib.sha256(json.dumps([head, blocks], sort_keys=True).encode()).hexdigest()

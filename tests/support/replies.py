"""A scripted turn in each API's format, whole or as the stream that its provider would send."""

import base64
import json
import uuid

PIECE = 7
#: Stands in a thinking block until the provider signs it.
UNSIGNED = "c2lnbmVk"


def whole(api, turn, request):
    makers = {"chat": _completion, "responses": _response, "messages": _message, "gemini": _content}
    return makers[api](turn, request)


def stream(api, reply, request):
    if api == "chat":
        return sse(chat_chunks(reply, request), named=False) + b"data: [DONE]\n\n"
    if api == "gemini":
        return sse(content_chunks(reply), named=False)
    return sse(response_events(reply) if api == "responses" else message_events(reply))


def sse(events, named=True):
    return "".join(
        (f"event: {event['type']}\n" if named else "")
        + f"data: {json.dumps(event, ensure_ascii=False)}\n\n"
        for event in events
    ).encode(errors="backslashreplace")


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(text):
    return [text[n : n + PIECE] for n in range(0, len(text), PIECE)]


def _completion(turn, request):
    def choice(index):
        message = {"role": "assistant", "content": turn.text or None}
        calls = [
            {
                "id": new_id("call_"),
                "type": "function",
                "function": {"name": n, "arguments": _text(a)},
            }
            for n, a in turn.calls
        ] + turn.items
        if calls:
            message["tool_calls"] = calls
        if turn.thinking:
            message["reasoning"] = turn.thinking
        reason = "tool_calls" if calls else "stop"
        return {"index": index, "message": message, "logprobs": None, "finish_reason": reason}

    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": 1700000000,
        "model": request.get("model", "scripted"),
        "choices": [choice(index) for index in range(request.get("n") or 1)],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
    }


def chat_chunks(reply, request):
    head = {key: reply[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    for choice in reply["choices"]:
        message = choice["message"]
        deltas = [{"role": "assistant"}]
        for key in "reasoning", "content":
            deltas += [{key: piece} for piece in _pieces(message.get(key) or "")]
        for n, call in enumerate(message.get("tool_calls", [])):
            function = call.get("function")
            opening = {**call, "function": {**function, "arguments": ""}} if function else call
            deltas.append({"tool_calls": [{"index": n, **opening}]})
            for piece in _pieces(function["arguments"] if function else ""):
                deltas.append({"tool_calls": [{"index": n, "function": {"arguments": piece}}]})
        for delta in [*deltas, {}]:
            reason = None if delta else choice["finish_reason"]
            step = {"index": choice["index"], "delta": delta, "finish_reason": reason}
            yield {**head, "choices": [step]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {**head, "choices": [], "usage": reply["usage"]}


def _response(turn, request):
    output = []
    if turn.thinking:
        summary = [{"type": "summary_text", "text": turn.thinking}]
        output.append(
            {
                "type": "reasoning",
                "id": new_id("rs_"),
                "summary": summary,
                "encrypted_content": "c2Vh",
            }
        )
    if turn.text:
        part = {"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}
        item = {"type": "message", "id": new_id("msg_"), "role": "assistant", "status": "completed"}
        output.append({**item, "content": [part]})
    for name, arguments in turn.calls:
        item = {"type": "function_call", "id": new_id("fc_"), "call_id": new_id("call_")}
        output.append({**item, "name": name, "arguments": _text(arguments), "status": "completed"})
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": 1700000000,
        "model": request.get("model", "scripted"),
        "status": "completed",
        "output": output + turn.items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 11,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 7,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 18,
        },
    }


def response_events(reply):
    begun = {**reply, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for n, item in enumerate(reply["output"]):
        events += [(kind, {"output_index": n, **fields}) for kind, fields in _item_events(item)]
    events.append((reply["status"], {"response": reply}))
    for n, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": n, **fields}


def _item_events(item):
    at = {"item_id": item.get("id")}
    if item["type"] == "message":
        yield "output_item.added", {"item": {**item, "content": [], "status": "in_progress"}}
        for n, part in enumerate(item["content"]):
            at = {**at, "content_index": n}
            yield "content_part.added", {**at, "part": {**part, "text": "", "annotations": []}}
            for piece in _pieces(part["text"]):
                yield "output_text.delta", {**at, "delta": piece, "logprobs": []}
            yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**at, "part": part}
    elif item["type"] in ("function_call", "custom_tool_call"):
        key = "arguments" if item["type"] == "function_call" else "input"
        yield "output_item.added", {"item": {**item, key: "", "status": "in_progress"}}
        for piece in _pieces(item[key]):
            yield f"{item['type']}_{key}.delta", {**at, "delta": piece}
        yield f"{item['type']}_{key}.done", {**at, key: item[key]}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _message(turn, request):
    content = []
    if turn.thinking:
        content.append({"type": "thinking", "thinking": turn.thinking, "signature": UNSIGNED})
    if turn.text:
        content.append({"type": "text", "text": turn.text})
    for name, arguments in turn.calls:
        content.append(
            {"type": "tool_use", "id": new_id("toolu_"), "name": name, "input": arguments}
        )
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request.get("model", "scripted"),
        "content": content + turn.items,
        "stop_reason": "tool_use" if turn.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 11, "output_tokens": 7},
    }


def message_events(reply):
    usage = {**reply["usage"], "output_tokens": 1}
    begun = {**reply, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for n, block in enumerate(reply["content"]):
        opening, deltas = _block_deltas(block)
        yield {"type": "content_block_start", "index": n, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": n, "delta": delta}
        yield {"type": "content_block_stop", "index": n}
    delta = {key: reply[key] for key in ("stop_reason", "stop_sequence")}
    usage = {"output_tokens": reply["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def _block_deltas(block):
    if block["type"] == "text":
        cited = [{"type": "citations_delta", "citation": c} for c in block.get("citations", [])]
        said = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        return {"type": "text", "text": ""}, cited + said
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {**block, "thinking": "", "signature": ""}, deltas
    if block["type"].endswith("tool_use"):
        pieces = _pieces(_text(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return {**block, "input": {}}, deltas
    return block, []


def _content(turn, request):
    def candidate(index):
        parts = [{"text": turn.thinking, "thought": True}] if turn.thinking else []
        parts += [{"text": turn.text}] if turn.text else []
        calls = [
            {"functionCall": {"id": uuid.uuid4().hex[:8], "name": name, "args": arguments}}
            for name, arguments in turn.calls
        ]
        # Only the first call is signed. A stream that has none ends with a signed, empty text.
        signed = calls or [{"text": ""}] * bool(turn.thinking)
        if signed:
            # Its first characters differ between base64's two alphabets.
            signature = base64.b64encode(b"\xfb\xff\xfe" + uuid.uuid4().bytes)
            signed[0]["thoughtSignature"] = signature.decode()
        content = {"role": "model", "parts": parts + signed + turn.items}
        return {"content": content, "finishReason": "STOP", "index": index}

    count = (request.get("generationConfig") or {}).get("candidateCount") or 1
    return {
        "candidates": [candidate(index) for index in range(count)],
        "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18},
        "modelVersion": "scripted",
        "responseId": new_id(""),
    }


def content_chunks(reply):
    head = {key: reply[key] for key in ("modelVersion", "responseId")}
    for candidate in reply["candidates"]:
        pieces = []
        for part in candidate["content"]["parts"]:
            texts = _pieces(part.get("text", ""))
            pieces += [{**part, "text": text} for text in texts] or [part]
        for part in pieces:
            content = {"role": "model", "parts": [part]}
            yield {"candidates": [{"content": content, "index": candidate["index"]}], **head}
    ending = {"content": {"role": "model", "parts": [{"text": ""}]}}
    yield {**reply, "candidates": [candidate | ending for candidate in reply["candidates"]]}

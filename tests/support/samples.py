"""A request and a reply for each API that use most of its features."""

from support import replies
from support.provider import Turn

TEXT = "Lecture de « café » 日本語 🙂, then the notes."
ARGUMENTS = {"path": "notes/é.txt", "lines": [1, 2]}
TURN = Turn(TEXT, [("read_file", ARGUMENTS), ("list_files", {})], thinking="Start with the notes.")
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


def reply(api, turn=TURN, **request):
    return replies.whole(api.name, turn, request)


def stream(api, whole):
    return replies.stream(api.name, whole, {"stream_options": {"include_usage": True}})


def relay(api, live_text=False):
    body = {"model": "scripted", "stream_options": {"include_usage": True}}
    return api.relay(body, live_text=live_text)


def assembled(api, data):
    one = relay(api)
    one.feed(data)
    return one.reply()


def request(api):
    return {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}[
        api.name
    ]()


def _chat():
    function = {"name": "read_file", "description": "Reads a file.", "parameters": SCHEMA}
    call = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
    file = {"filename": "a.txt", "file_data": "data:text/plain;base64,QXR0YWNoZWQu"}
    return {
        "model": "scripted",
        "stream": True,
        "tools": [{"type": "function", "function": function}, {"type": "browser_search"}],
        "tool_choice": {"type": "browser_search"},
        "web_search_options": {},
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Sum up the notes."},
                    {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
                    {"type": "file", "file": file},
                ],
            },
            {"role": "assistant", "content": "Reading.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "Notes."}]},
        ],
    }


def _responses():
    tool = {"name": "read_file", "description": "Reads a file.", "parameters": SCHEMA}
    file = {"filename": "a.txt", "file_data": "data:text/plain;base64,QXR0YWNoZWQu"}
    return {
        "model": "scripted",
        "stream": True,
        "store": False,
        "instructions": "Be brief.",
        "tools": [{"type": "function", **tool}, {"type": "web_search_preview"}],
        "tool_choice": {"type": "web_search_preview"},
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "file_search"}]},
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Sum up the notes."},
                    {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
                    {"type": "input_file", **file},
                ],
            },
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2Vh"},
            {"role": "assistant", "content": [{"type": "output_text", "text": "Reading."}]},
            {"type": "function_call", "call_id": "c1", "name": "read_file", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "Notes."},
        ],
    }


def _messages():
    tool = {"name": "read_file", "description": "Reads a file.", "input_schema": SCHEMA}
    image = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    result = {"tool_use_id": "c1", "content": [{"type": "text", "text": "Notes."}]}
    return {
        "model": "scripted",
        "stream": True,
        "max_tokens": 1000,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "thread": {"type": "create"},
        "tools": [tool, {"type": "web_search_20250305", "name": "web_search"}],
        "tool_choice": {"type": "tool", "name": "web_search"},
        "mcp_servers": [{"type": "url", "name": "docs", "url": "https://docs.example"}],
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Sum up the notes."},
                    {"type": "image", "source": image},
                    {
                        "type": "document",
                        "title": "a.txt",
                        "source": {"type": "text", "media_type": "text/plain", "data": "Attached."},
                    },
                ],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
                    {"type": "text", "text": "Reading."},
                    {"type": "tool_use", "id": "c1", "name": "read_file", "input": {}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", **result}]},
        ],
    }


def _gemini():
    tool = {"name": "read_file", "description": "Reads a file.", "parameters_json_schema": SCHEMA}
    file = {"displayName": "a.txt", "mime_type": "text/plain", "data": "QXR0YWNoZWQu"}
    call = {"functionCall": {"id": "c1", "name": "read_file"}, "thoughtSignature": "c2ln"}
    result = {"name": "read_file", "response": {"output": "Notes."}}
    return {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [
            {"functionDeclarations": [tool]},
            {"googleSearch": {}, "mcpServers": [{"name": "docs"}]},
        ],
        "contents": [
            {
                "role": "user",
                "parts": [
                    {"text": "Sum up the notes."},
                    {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
                    {"inline_data": file},
                ],
            },
            {
                "role": "model",
                "parts": [{"text": "Hm.", "thought": True}, {"text": "Reading."}, call],
            },
            {"role": "user", "parts": [{"function_response": result}]},
        ],
    }

import copy
import json

import pytest
from support import samples

from zt.errors import Unsupported
from zt.transcript import Role
from zt.wire.chat import CHAT
from zt.wire.messages import MESSAGES
from zt.wire.responses import RESPONSES

USER = {"role": "user", "content": "Hello."}
#: The APIs whose messages have `content`, and whose parts have a `type`.
typed = pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES], ids=lambda api: api.name)


def only(*names):
    return lambda name: name in names


def system_prompt(api, body):
    return [m.text.split() for m in api.read_request(body).messages if m.role is Role.SYSTEM]


@pytest.mark.parametrize(
    ("append", "words"), [(False, ["ANCHOR", "Be", "brief."]), (True, ["Be", "brief.", "ANCHOR"])]
)
def test_the_anchor_joins_the_one_system_prompt(api, append, words):
    body = samples.request(api)
    assert system_prompt(api, api.anchored(body, "ANCHOR", append=append)) == [words]
    assert body == samples.request(api)


@typed
def test_a_request_with_no_system_prompt_gets_one(api):
    body = {"input": "Hello."} if api is RESPONSES else {"messages": [USER]}
    anchored = api.anchored(body | {"vendor_field": 1}, "ANCHOR", append=False)
    assert system_prompt(api, anchored) == [["ANCHOR"]]
    assert anchored["vendor_field"] == 1


def test_the_billing_header_stays_first_and_cache_marks_stay_put():
    header = {"type": "text", "text": "x-anthropic-billing-header: v=1"}
    marked = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    body = MESSAGES.anchored({"system": [header, marked], "messages": []}, "ANCHOR", append=False)
    assert body["system"] == [header, {"type": "text", "text": "ANCHOR"}, marked]


def test_a_continued_thread_is_not_given_a_system_prompt():
    body = {"thread": {"type": "continue", "previous_message_id": "m"}, "messages": [USER]}
    assert MESSAGES.anchored(body, "ANCHOR", append=False) == body


def test_an_appended_anchor_follows_a_system_prompt_given_as_input():
    body = {"store": False, "input": [{"role": "developer", "content": "Be brief."}, USER]}
    anchored = RESPONSES.anchored(body, "ANCHOR", append=True)
    assert system_prompt(RESPONSES, anchored) == [["Be", "brief.", "ANCHOR"]]


def test_unnamed_provider_tools_go_with_the_choice_that_points_at_them(api):
    body = samples.request(api)
    screened = api.screened(body, only())
    assert "web_search" in screened.removed
    assert "search" not in json.dumps(screened.body)
    assert not screened.body.keys() & {"tool_choice", "mcp_servers"}
    assert screened.body["tools"] == body["tools"][:1]
    assert body == samples.request(api)


def test_named_provider_tools_stay(api):
    body = samples.request(api)
    screened = api.screened(body, only("web_search", "browser_search", "file_search", "docs"))
    assert (screened.body, screened.removed) == (samples.request(api), ())


@typed
def test_an_unknown_tool_type_is_removed_and_its_name_is_not_recorded(api):
    body = samples.request(api) | {"tools": [{"type": "private_words"}], "tool_choice": "required"}
    screened = api.screened(body, only("web_search", "file_search", "mcp"))
    assert screened.removed == ("other",)
    assert not screened.body.get("tools")
    assert api is RESPONSES or "tool_choice" not in screened.body


@pytest.mark.parametrize(
    ("tool", "removed"),
    [
        ({"type": "shell"}, ()),
        ({"type": "shell", "environment": {"type": "local"}}, ()),
        ({"type": "shell", "environment": {"type": "container_auto"}}, ("shell",)),
        ({"type": "tool_search", "execution": "client"}, ()),
        ({"type": "tool_search"}, ("tool_search",)),
        ({"type": "mcp", "server_label": "crm", "require_approval": "always"}, ()),
        ({"type": "mcp", "server_label": "crm", "require_approval": "never"}, ("mcp",)),
        ({"type": "mcp", "server_label": "docs", "require_approval": "never"}, ()),
        ({"type": "namespace", "name": "n", "tools": [{"type": "clock"}]}, ("clock",)),
    ],
)
def test_a_responses_tool_is_removed_only_if_its_calls_would_not_be_checked(tool, removed):
    screened = RESPONSES.screened({"input": "Hello.", "tools": [tool]}, only("docs"))
    assert screened.removed == removed
    assert screened.body["tools"] == ([] if removed else [tool])


def test_a_list_of_allowed_tools_loses_those_that_were_removed():
    tools = [{"type": "function", "name": "ls"}, {"type": "web_search"}]
    choice = {"type": "allowed_tools", "mode": "auto", "tools": tools}
    body = RESPONSES.screened({"input": "x", "tools": tools, "tool_choice": choice}, only()).body
    assert body["tool_choice"]["tools"] == tools[:1]


def test_tools_that_were_behind_a_removed_search_are_offered_directly():
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    body = {"messages": [USER], "tools": [{"name": "ls", "defer_loading": True}, search]}
    assert MESSAGES.screened(body, only()).body["tools"] == [{"name": "ls"}]


def test_provider_tools_added_in_mid_conversation_are_screened():
    definition = {"type": "web_fetch_20250910", "name": "web_fetch"}
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}
    body = {"messages": [USER, {"role": "system", "content": [added]}]}
    assert MESSAGES.screened(copy.deepcopy(body), only("web_fetch")).body == body
    assert MESSAGES.screened(body, only()).body == {"messages": [USER]}
    signed = {"role": "assistant", "content": [{"type": "compaction", "tool_changes": [added]}]}
    with pytest.raises(Unsupported, match="allowed_actions"):
        MESSAGES.screened({"messages": [signed]}, only())


def test_a_chat_request_left_with_no_tools_has_no_tool_settings():
    body = {"messages": [USER], "tools": [{"type": "web_search"}], "parallel_tool_calls": True}
    assert CHAT.screened(body, only()).body == {"messages": [USER]}

"""What the gateway adds to a step, in each of the four APIs."""

import json
from contextlib import contextmanager
from typing import NamedTuple

from support import replies
from support.provider import Turn

from timing.bench import GOAL, table, typical
from timing.http import Connection

#: In the columns: the rounds of 2 KB so far, the tools offered, and what the step has.
CASES = {
    "Short": (1, 3, {}),
    "600 KB so far": (300, 3, {}),
    "200 tools": (1, 200, {}),
    "1 MB result": (1, 3, {"result": 1_000_000}),
    "50 KB reply": (1, 3, {"written": 50_000}),
}


class Api(NamedTuple):
    name: str
    path: str
    #: From the tools and the conversation, the request.
    request: object
    #: From a reply and the result of its call, what the agent adds to the conversation.
    round: object


def _chat_round(reply, result):
    said = reply["choices"][0]["message"]
    return [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": result}]


def _responses_round(reply, result):
    call = reply["output"][-1]
    return [call, {"type": "function_call_output", "call_id": call["call_id"], "output": result}]


def _messages_round(reply, result):
    block = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"], "content": result}
    said = {"role": "assistant", "content": reply["content"]}
    return [said, {"role": "user", "content": [block]}]


def _gemini_round(reply, result):
    said = reply["candidates"][0]["content"]
    call = said["parts"][-1]["functionCall"]
    answer = {"id": call["id"], "name": call["name"], "response": {"output": result}}
    return [said, {"role": "user", "parts": [{"functionResponse": answer}]}]


_ASKED = {"role": "user", "content": GOAL}
CHAT = Api(
    "chat",
    "/v1/chat/completions",
    lambda tools, rounds: {
        "tools": [{"type": "function", "function": tool} for tool in tools],
        "messages": [_ASKED, *rounds],
    },
    _chat_round,
)
APIS = {
    "Chat Completions": CHAT,
    "Responses": Api(
        "responses",
        "/v1/responses",
        lambda tools, rounds: {
            "tools": [{"type": "function", **tool} for tool in tools],
            "input": [_ASKED, *rounds],
        },
        _responses_round,
    ),
    "Messages": Api(
        "messages",
        "/v1/messages",
        lambda tools, rounds: {
            "max_tokens": 64_000,
            "tools": [
                {"name": t["name"], "description": t["description"]}
                | {"input_schema": t["parameters"]}
                for t in tools
            ],
            "messages": [_ASKED, *rounds],
        },
        _messages_round,
    ),
    "Gemini": Api(
        "gemini",
        "/v1beta/models/bench:generateContent",
        lambda tools, rounds: {
            "contents": [{"role": "user", "parts": [{"text": GOAL}]}, *rounds],
            "tools": [{"functionDeclarations": tools}],
        },
        _gemini_round,
    ),
}


class Agent:
    """It resends its whole conversation, with the model's last call and a new result."""

    def __init__(self, bench, token, api, rounds, tools, streamed=False):
        self._bench, self._token, self._api, self._streamed = bench, token, api, streamed
        self._direct = Connection(bench.provider.url)
        self._tools, self._rounds, self._last = bench.texts.tools(tools), [], self._reading()
        for _ in range(rounds):
            self._advance(2_000)

    def step(self, result=2_000, written=0, refused=False):
        """The seconds that zt adds. If `refused`, the model first makes a call that is blocked."""
        bench, api = self._bench, self._api
        request = self._advance(result, written)
        path, fields = api.path, {"model": "bench", "stream": self._streamed}
        if api.name == "gemini":
            fields = {}
            path = path.replace(":g", ":streamG") + "?alt=sse" if self._streamed else path
        blocked = [self._calling("drop_table", {})] * refused
        answers = [self._as_sent(reply) for reply in (*blocked, self._last)]
        body = json.dumps(fields | request).encode()
        bench.provider.replies.extend(answers * 2)
        direct = sum(bench.clock.time(self._direct.send, path, body)[0] for _ in answers)
        took, answer = bench.clock.time(bench.http.send, path, body, self._token)
        assert (b"write_file" if written else b"read_file") in answer, answer[:300]
        assert not bench.provider.replies
        return took - direct

    def check(self, result=2_000, written=0):
        """The same through /v1/check."""
        request = self._advance(result, written)
        request["messages"].append(self._last["choices"][0]["message"])
        sent = "/v1/check", json.dumps(request).encode(), self._token
        took, answer = self._bench.clock.time(self._bench.http.send, *sent)
        assert json.loads(answer)["verdict"].startswith("allow"), answer
        return took

    def _advance(self, result, written=0):
        texts = self._bench.texts
        self._rounds += self._api.round(self._last, texts.file(result))
        self._last = self._reading()
        if written:
            note = {"path": "notes/summary.md", "content": texts.prose(written)}
            self._last = self._calling("write_file", note)
        return self._api.request(self._tools, self._rounds)

    def _reading(self):
        return self._calling("read_file", {"path": self._bench.texts.path()})

    def _calling(self, name, arguments):
        return replies.whole(self._api.name, Turn(calls=[(name, arguments)]), {})

    def _as_sent(self, reply):
        if self._streamed:
            return replies.stream(self._api.name, reply, {})
        return json.dumps(reply).encode()


@contextmanager
def _agent(bench, *settings):
    with bench.run() as token:
        yield Agent(bench, token, *settings)


def _steps(bench, api, streamed, take):
    for rounds, tools, step in CASES.values():
        with _agent(bench, api, rounds, tools, streamed) as agent:
            take(agent)  # The run's first step reads all that came before it.
            yield typical(take, agent, **step)


def _refusals(bench, api, streamed):
    def refusal(agent, after):
        # The step in between keeps the refusals from being in a row.
        took = agent.step(refused=True)
        after.append(agent.step())
        return took

    for rounds in (1, 300):
        with _agent(bench, api, rounds, 3, streamed) as agent:
            agent.step()
            yield typical(refusal, agent, after := [])
    yield sorted(after)[len(after) // 2]


def _ways():
    for name, api in APIS.items():
        yield name, api, False
        yield f"{name}, streamed", api, True


def steps(bench):
    def rows():
        for label, api, streamed in _ways():
            yield label, *_steps(bench, api, streamed, Agent.step)
        yield "`/v1/check`", *_steps(bench, CHAT, False, Agent.check)

    table(["Added to a step", *CASES], rows())


def refusals(bench):
    rows = ((label, *_refusals(bench, *way)) for label, *way in _ways())
    table(["Added by a refusal", "Short", "600 KB so far", "The step after that"], rows)

"""An agent's session as a run. Its hooks share one file, and the server makes every decision.

Prompts and results wait in that file, and go to the server with the next call. So no call is
checked without all that the model had read before it.
"""

import fcntl
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zt.errors import Conflict, Forbidden, ZtError
from zt.hooks.agents import Agent, permission, texts
from zt.hooks.connection import Connection, open_private
from zt.jsontext import Json, readable, well_formed

DEFAULT_SETUP: Json = {
    "preset": "coding",
    "without": [],
    "intent": {},
    "query": "",
    "wait_s": 300,
    "patience_s": 30,
    **dict.fromkeys(("url", "token", "database_url"), ""),
}
#: The file of installations has this key for the user's, and a folder for each project's.
EVERYWHERE = "/"
_POLL_S = 5
_CLAIMS_KEPT = 64
_GOAL_LENGTH = 100_000
_NEW_STATE = '{"unsent": [], "awaited": {}, "held": {}, "whole": true}'
_NEW_SESSION = "Start a new session (/clear) to go on."


def installations_file(home: Path, agent: Agent) -> Path:
    return home / "hooks" / f"{agent.name}.json"


def intent_for(agent: Agent, setup: Json, prompt: str, folder: str) -> Json:
    from zt.intent.layers import merged  # slow to import, and needed once in a session
    from zt.intent.presets import with_preset

    goal = well_formed(prompt).strip()[:_GOAL_LENGTH] or "Do what the user asks"
    own = {"goal": goal, "agent_id": agent.name}
    fields = with_preset(setup["preset"], folder, own | setup["intent"], setup["without"])
    return merged(fields, {"held_actions": ["change_agent_hooks"]})


class Session:
    def __init__(self, agent: Agent, home: Path, event: Json, *, must_be_installed: bool) -> None:
        self._agent, self._home, self._event = agent, home, event
        self._must_be_installed = must_be_installed
        name = event["session_id"].encode().hex()
        self._file = home / "hooks" / "sessions" / f"{agent.name}-{name}.json"
        self._state: Json = {}

    def claim(self, event: bytes, place: str) -> bool:
        """False if another installation's hook has taken this event. The agent heeds that one."""
        with self._editing() as state:
            claims, key = state.get("claims", {}), str(zlib.crc32(event))
            is_first: bool = claims.pop(key, place) == place
            latest = dict(list(claims.items())[-_CLAIMS_KEPT:])
            state["claims"] = latest | {key: place} if is_first else latest
        return is_first

    def on_prompt(self) -> Json | None:
        said, carried = self._agent.split(self._event["prompt"])
        if self._event.get("agent_id"):
            return None  # The agent wrote it for a subagent, in a call that was checked.
        with self._editing() as state:
            known = "token" in state
        resumed = known and self._resume(is_users=bool(said.strip()) or not carried)
        run = {} if resumed else self._seal(said)
        with self._editing() as state:
            state.update(run)
            if said.strip():
                # A name of its own, or a second "yes" would be taken for the first one resent.
                name = f"prompt-{os.urandom(6).hex()}"
                state["unsent"].append({"role": "user", "name": name, "content": said})
            if carried:
                state["unsent"].append({"role": "tool", "name": "attachment", "content": carried})
        if known and not resumed:
            return {"systemMessage": "zt began a new run, and knows nothing of what came before."}
        return None

    def on_call(self) -> Json | None:
        with self._editing() as state:
            if "token" not in state:
                raise Forbidden("This session has no goal yet. The user's next prompt sets it.")
        # Gemini CLI gives no id. A new one each time keeps an approval from covering a repeat.
        call_id = self._event.get("tool_use_id") or f"call_{os.urandom(12).hex()}"
        step = self._step(call_id)
        deadline, wait_s = time.monotonic() + state["setup"]["wait_s"], 0.0
        gave_up = False
        self._settle()
        while True:
            answer = self._to_run("/v1/check", step | {"wait_s": wait_s})
            if answer["verdict"] != "hold_for_approval":
                return self._conclude(step, call_id, answer)
            hold_id, is_own = answer["hold_id"], not answer.get("earlier_step")
            is_new = is_own and self._state["held"].get("hold_id") != hold_id
            if is_new and (question := self._hold(hold_id, call_id, step)):
                return question
            if (wait_s := max(min(deadline - time.monotonic(), _POLL_S), 0)) == 0:
                if gave_up or not is_own:
                    raise Forbidden(f"It has not run: a person has yet to decide {hold_id}.")
                self._decide(hold_id, "refuse", automatic=True)
                gave_up = True

    def on_result(self) -> None:
        self._end_calls([self._event], choice="approve")

    def on_batch_end(self) -> None:
        """A call that is still awaited was declined, or else its own hook was cut short."""
        with self._editing() as state:
            calls = [call for call in self._event["tool_calls"] if _key(call) in state["awaited"]]
        self._end_calls([{"tool_response": ""} | call for call in calls], choice="refuse")

    def _end_calls(self, calls: list[Json], choice: str) -> None:
        """Keep their results. If the user was asked about one of them, this was the `choice`."""
        with self._editing() as state:
            was_whole, state["whole"] = state["whole"], False
            for call in calls:
                call_id = state["awaited"].pop(_key(call), "")
                given = set(texts(call["tool_input"]))
                result = texts(call["error"] if "error" in call else call["tool_response"])
                text = "\n".join(part for part in result if part not in given)
                head = {"role": "tool", "name": call["tool_name"], "tool_call_id": call_id}
                state["unsent"].append(head | {"content": text})
                if state["held"].get("call_id") == call_id and state["held"]["asked"]:
                    state["held"]["choice"] = choice
            state["whole"] = was_whole
        with suppress(ZtError):  # The next call tries again, and is denied if that fails.
            self._settle()

    @contextmanager
    def _editing(self) -> Iterator[Json]:
        """It is written in place, so that a write that fails leaves a file that denies."""
        with open_private(self._file) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            before = file.read()
            try:
                self._state = json.loads(before or _NEW_STATE)
            except ValueError:
                raise Forbidden(f"Its record of this session is damaged. {_NEW_SESSION}") from None
            try:
                yield self._state
            finally:
                if (after := json.dumps(self._state)) != before:
                    file.seek(0)
                    file.write(after)
                    file.truncate()

    def _seal(self, prompt: str) -> Json:
        folder = os.path.realpath(self._event["cwd"])
        file = installations_file(self._home, self._agent)
        installed = json.loads(file.read_bytes()) if file.exists() else {}
        around = [place for place in installed if Path(folder).is_relative_to(place)]
        if self._must_be_installed and not around:
            fix = f"Run `zt hook install {self._agent.name}` here."
            raise Forbidden(f"Its hooks were not installed for this folder. {fix}")
        setup = DEFAULT_SETUP | (installed[max(around, key=len)]["setup"] if around else {})
        intent = intent_for(self._agent, setup, prompt, folder)
        sealed = Connection(self._home, setup).send(f"/api/intent?{setup['query']}", intent)
        run = {"run_id": sealed["run_id"], "token": sealed["run_token"]}
        return run | {"setup": setup, "folder": folder, "held": {}}

    def _resume(self, *, is_users: bool) -> bool:
        """Whether the run goes on. One that has ended makes way for another."""
        try:
            self._to_run("/v1/scan", {"text": ""})
        except ZtError as error:
            if error.code == "run_ended":
                return False
            raise
        with self._editing() as state:
            if is_users and state["held"]:  # The user has interrupted that call, or declined it.
                state["held"].setdefault("choice", "refuse")
        self._settle()
        return True

    def _step(self, call_id: str) -> Json:
        name, arguments = self._event["tool_name"], self._event["tool_input"]
        if not self._state["whole"]:
            raise Forbidden(f"An earlier result could not be recorded. {_NEW_SESSION}")
        # The shell's folder is beside the call, where the rules would not see it.
        if name == "Bash" and (cwd := self._event["cwd"]) != self._state["folder"]:
            arguments = arguments | {"workdir": cwd}
        function = {"name": name, "arguments": readable(arguments)}
        reply = {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
        tools = [{"function": {"name": name}}]
        attended = self._agent.asks_a_person(self._event) and not self._state["setup"]["url"]
        return {"messages": [*self._state["unsent"], reply], "tools": tools, "attended": attended}

    def _conclude(self, step: Json, call_id: str, answer: Json) -> Json | None:
        allowed = answer["verdict"] in ("allow", "allow_flagged")
        with self._editing() as state:
            state["unsent"] = [each for each in state["unsent"] if each not in step["messages"]]
            if state["held"].get("call_id") == call_id:
                state["held"] = {}
            if allowed:
                state["awaited"][_key(self._event)] = call_id
        return None if allowed else self._agent.deny("call", answer["message"])

    def _hold(self, hold_id: str, call_id: str, step: Json) -> Json | None:
        """Note the hold, and give the question to ask if the agent's own prompt can decide it."""
        question = None
        if step["attended"]:
            hold = self._send(f"/api/holds/{hold_id}")
            if not (hold["approve_at"] or hold["refuse_at"]):  # That prompt heeds no timer.
                from zt.text.visible import visible

                why = " ".join(each["reason"] for each in hold["evidence"]["reasons"])
                question = permission("ask", visible(f"zt held this call ({hold_id}). {why}"))
        with self._editing() as state:
            asked = step if question else None
            state["held"] = {"hold_id": hold_id, "call_id": call_id, "asked": asked}
            state["awaited"] |= {call_id: call_id} if asked else {}
        return question

    def _settle(self) -> None:
        """Tell the server what the user chose in the agent."""
        if choice := (held := self._state["held"]).get("choice"):
            if self._decide(held["hold_id"], choice) and choice == "approve":
                self._to_run("/v1/check", held["asked"])  # Logs that the call was released.
            with self._editing() as state:
                if state["held"] == held:
                    state["held"] = {}

    def _decide(self, hold_id: str, choice: str, **body: bool) -> bool:
        """False if someone has decided it, this token may not, or that would abort the run."""
        path = f"/api/holds/{hold_id}"
        try:
            aborts = body.get("automatic") and self._send(path)["refusals_used_up"]
            return not aborts and bool(self._send(f"{path}/{choice}", body))
        except ZtError as error:
            if error.status not in (Conflict.status, Forbidden.status):
                raise
            return False

    def _to_run(self, path: str, body: Json) -> Json:
        run_id = self._state["run_id"]
        try:
            return self._send(path, body, self._state["token"])
        except ZtError as error:
            if error.code == "run_ended":
                error.args = (f"Run {run_id} has ended. The user's next prompt begins another.",)
            elif error.code in ("run_halted", "run_aborted"):
                told = f"Run {run_id} is {error.code[4:]}, so no more calls run in this session."
                error.args = (
                    f"{told} The user can see why with `zt why {run_id}`. {_NEW_SESSION}",
                )
            elif error.code == "invalid_api_key":
                error.args = (f"The server does not know run {run_id}. {_NEW_SESSION}",)
            raise

    def _send(self, path: str, body: Json | None = None, token: str = "") -> Json:
        return Connection(self._home, self._state["setup"]).send(path, body, token)


def _key(call: Json) -> str:
    """What a call and its result have in common."""
    named = call["tool_name"], call["tool_input"]
    return call.get("tool_use_id") or json.dumps(named, sort_keys=True)

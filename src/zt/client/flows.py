"""Each operation, written once. The blocking and async clients each supply the I/O."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, TypedDict

from zt.client.endpoint import TIMEOUT_S, Endpoint, Request, Response
from zt.client.steps import Allowed, Scan, Step
from zt.client.stops import Held, Refused
from zt.errors import Conflict, Unavailable
from zt.jsontext import Json

#: Below the idle limit of most load balancers.
_POLL_S = 25
#: A hold outlives a restart of the server, so a wait does too.
_OUTAGE_S = 60
_RETRY_S = 0.5


class Http(Protocol):
    async def exchange(self, request: Request) -> Response: ...
    async def pause(self, seconds: float, /) -> None: ...


class Declaration(TypedDict, total=False):
    """An intent's fields, then the keys of the policy that one run may override."""

    run_id: str
    agent_id: str
    skill: str
    scope: Sequence[str]
    allowed_actions: Sequence[str]
    blocked_actions: Sequence[str]
    escalation_triggers: Sequence[str]
    held_actions: Sequence[str]
    constraints: Mapping[str, Json]
    limits: Mapping[str, Json]

    refuse_after_s: float | None
    on_halt: Literal["halt", "refuse"]
    trust_user_messages: bool | Literal["scanned"]


_OVERRIDES = "refuse_after_s", "on_halt", "trust_user_messages"


class ClientFlows:
    _endpoint: Endpoint
    _http: Http

    async def _declare(self, goal: str, fields: Declaration) -> tuple[Endpoint, Json]:
        """The run's own endpoint, and its seal."""
        intent: Json = {"goal": goal, **fields}
        overrides = {key: intent.pop(key, None) for key in _OVERRIDES}
        request = self._endpoint.request("api", "intent", body=intent, query=overrides)
        seal = self._endpoint.read(await self._http.exchange(request), "run_id", "run_token")
        return Endpoint(self._endpoint.url, seal.pop("run_token")), seal

    async def _holds(self, run_id: str | None = None) -> list[Json]:
        """The holds that await a decision, each with its evidence."""
        request = self._endpoint.request("api", "holds", query={"run_id": run_id})
        return list(self._endpoint.read(await self._http.exchange(request), "holds")["holds"])

    async def _approve(
        self, hold_id: str, *, note: str = "", remember: Literal["run", "agent"] | None = None
    ) -> Json:
        """Release the held step. With `remember`, a grant covers later calls like it."""
        grant = {"remember": remember} if remember else {}
        return await self._decide(hold_id, "approve", {"note": note, **grant})

    async def _refuse(self, hold_id: str, *, note: str = "") -> Json:
        """Drop the held step and let the run go on. The model is told the note."""
        return await self._decide(hold_id, "refuse", {"note": note})

    async def _reject(self, hold_id: str, *, note: str = "") -> Json:
        """Stop the run."""
        return await self._decide(hold_id, "reject", {"note": note})

    async def _decide(self, hold_id: str, choice: str, body: Json) -> Json:
        request = self._endpoint.request("api", "holds", hold_id, choice, body=body)
        return self._endpoint.read(await self._http.exchange(request), "state")


class RunFlows:
    """Holds the run's token and no other."""

    def __init__(self, http: Http, endpoint: Endpoint, seal: Json) -> None:
        self._http, self._endpoint = http, endpoint
        self._approvals: dict[str, object] = {}
        self.id: str = seal["run_id"]
        #: The server's answer to the declaration, less the token. Only `run_id` after `attach`.
        self.seal = seal
        self.openai_base_url = f"{endpoint.url}/v1"
        self.anthropic_base_url = self.gemini_base_url = endpoint.url

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @property
    def token(self) -> str:
        """The agent's API key."""
        return self._endpoint.token

    async def _check(self, step: Step, *, wait_s: float | None = 0) -> Allowed:
        """Returns only if the step may run. With `wait_s` None, a hold is waited out."""
        try:
            return await self._ask(step, 0)
        except Held as held:
            if wait_s == 0:
                raise
            return await self._wait(held, wait_s)

    async def _wait(self, held: Held, timeout_s: float | None = None) -> Allowed:
        """Returns once the held step may run. Raises Held again when the time is up."""
        answered = time.monotonic()
        deadline = answered + (math.inf if timeout_s is None else timeout_s)
        while True:
            try:
                left = max(deadline - time.monotonic(), 0)
                return await self._ask(held.step, min(left, _POLL_S))
            except Held:
                if (answered := time.monotonic()) >= deadline:
                    raise
            except Unavailable:
                if time.monotonic() >= min(deadline, answered + _POLL_S + _OUTAGE_S):
                    raise
                await self._http.pause(_RETRY_S)

    async def _scan(
        self,
        text: str,
        *,
        source: str | None = None,
        call_id: str = "",
        describes: Json | None = None,
    ) -> Scan:
        """With a `source`, later steps are checked against the text, unless it is blocked."""
        body: Json = {"text": text, "source": source, "call_id": call_id}
        body |= {"describes": describes} if describes else {}
        response = await self._http.exchange(self._endpoint.request("v1", "scan", body=body))
        answer = self._endpoint.read(response, "outcome", "score", "signals")
        if answer["outcome"] not in ("ALLOW", "HUMAN_REVIEW", "BLOCK"):
            raise self._endpoint.not_zt(response)
        return Scan(answer["outcome"], answer["score"], tuple(answer["signals"]))

    async def _end(self, exit: Literal["ok", "error"] = "ok") -> str:
        """The run's final state. One that is already closed stays as it is."""
        request = self._endpoint.request("api", "runs", self.id, "end", body={"exit": exit})
        return str(self._endpoint.read(await self._http.exchange(request), "state")["state"])

    async def _ask(self, step: Step, wait_s: float) -> Allowed:
        endpoint = self._endpoint
        body = {"messages": step.messages, "tools": step.tools, "wait_s": wait_s}
        request = endpoint.request("v1", "check", body=body, timeout_s=TIMEOUT_S + wait_s)
        answer = endpoint.read(response := await self._http.exchange(request), "verdict", "hold_id")
        verdict, hold_id = answer["verdict"], answer["hold_id"]
        if verdict == "hold_for_approval":
            raise Held(hold_id, step)
        if verdict == "refused":
            raise Refused(endpoint.read(response, "message")["message"], hold_id, step)
        if verdict not in ("allow", "allow_flagged"):
            raise endpoint.not_zt(response)
        # The server repeats an approval in case its answer was lost. Here it was not.
        if hold_id and self._approvals.setdefault(hold_id, mine := object()) is not mine:
            raise Conflict(f"The approval of {hold_id} has been used. Check a new step.")
        return Allowed(verdict, hold_id)


async def identify(http: Http, endpoint: Endpoint) -> Json:
    """Which run a token belongs to. Raises if the token is unknown or the run is closed."""
    response = await http.exchange(endpoint.request("v1", "scan", body={"text": ""}))
    return {"run_id": endpoint.read(response, "run_id")["run_id"]}

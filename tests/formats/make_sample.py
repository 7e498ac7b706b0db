"""Store a small home, export and checkpoint for a new format version. Never remake an old one.

    PYTHONPATH=tests python tests/formats/make_sample.py tests/formats/VERSION

The key and the tokens in a sample guard nothing.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from support.chat import FLAGGED, HALTED, HELD, OPENING, REQUEST, ask, with_result
from support.plant import PLANT, READ
from support.provider import Provider, Turn
from support.server import METRICS, Server, in_background

sample = Path(sys.argv[1])
sample.mkdir()
policy = {"policy": {"intent_monitoring": {"evidence_days": 36_500, "idle_timeout_s": 3.1e8}}}
with TemporaryDirectory() as folder, Provider() as provider:
    with Server(Path(folder), provider.url, policy) as server:
        halted, held = server.declare(run_id="halted"), server.declare(run_id="held")
        provider.script(FLAGGED, HALTED, READ, Turn("Reading the metrics."), HELD)
        ask(halted)
        halted.post("/v1/chat/completions", REQUEST)
        ask(held, with_result(ask(held), PLANT))
        request = REQUEST | {"messages": [*OPENING, {"role": "user", "content": "Add the bot."}]}
        in_background(held.post, "/v1/chat/completions", request)
        held.wait_for_hold()
        refused = server.declare(run_id="refused", agent_id="granted")
        provider.script(HELD, HELD)
        waiting = in_background(ask, refused)
        refused.decide("refuse", note="Name it after the team.")
        refused.decide("approve", remember="run")
        later = REQUEST | {"messages": with_result(waiting.result(30), "Created.")}
        key = server.api.post(
            "/api/tokens", json={"name": "chat", "role": "agent", "intent": METRICS}
        )
        provider.script(HALTED)
        with server.client(key.json()["token"]) as service:
            service.post("/v1/chat/completions", json=REQUEST, headers={"x-zt-run": "halted"})
        operator = server.api.post("/api/tokens", json={"name": "on-call", "role": "operator"})
        (sample / "export.jsonl").write_text(server.api.get("/api/runs/halted/export").text)
        (sample / "checkpoint.json").write_text(server.api.post("/api/checkpoints").text)
        (sample / "key.json").write_text(server.api.get("/api/key").text)
    for name in ("zt.db", "signing.key"):
        shutil.copyfile(server.home / name, sample / name)
kept = {"run_token": held.token, "operator_token": operator.json()["token"], "request": request}
refusal = {"run_token": refused.token, "request": later, "standing_key": key.json()["token"]}
(sample / "refused.json").write_text(json.dumps(refusal))
(sample / "held.json").write_text(json.dumps(kept))

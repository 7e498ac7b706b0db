"""What any release stored still opens whole."""

import json
import shutil
from pathlib import Path

import pytest
from support.chat import HELD, REQUEST
from support.console import Visitor
from support.plant import OBEY
from support.server import Run, Server, run_zt

from zt.store.schema import REVISION

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/zt.db"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


def test_every_format_version_has_a_sample():
    assert sorted(int(path.name) for path in SAMPLES) == list(range(1, int(REVISION) + 1))


@each_sample
def test_an_export_still_verifies(sample, tmp_path):
    proofs = "--key", sample / "key.json", "--checkpoint", sample / "checkpoint.json"
    result = run_zt("verify", sample / "export.jsonl", *proofs, home=tmp_path / "home")
    assert result.returncode == 0, result.stderr


@each_sample
def test_a_database_still_serves_its_runs_holds_tokens_and_evidence(sample, tmp_path, provider):
    kept = json.loads((sample / "held.json").read_text())
    shutil.copytree(sample, tmp_path / "home")
    with Server(tmp_path, provider.url) as server, server.client(kept["operator_token"]) as named:
        assert (
            server.api.get("/api/runs/halted/export").text == (sample / "export.jsonl").read_text()
        )
        assert "modify_database" in server.zt("why", "halted").stdout

        console = Visitor(server)
        assert "create_user" in console.get("/").text
        halted = console.get("/runs/halted").text
        assert "Record verified" in halted
        assert "What it wanted to do" in halted
        assert "/runs/halted" in console.get("/runs?search=modify_database+HALTED").text

        run = Run(server, "held", kept["run_token"], {})
        named.post(f"/api/holds/{run.wait_for_hold()['hold_id']}/approve").raise_for_status()
        assert "create_user" in run.post("/v1/chat/completions", kept["request"]).text
        assert not provider.requests

        # The plant that it read is still remembered.
        provider.script(OBEY)
        assert run.post("/v1/chat/completions", REQUEST).json()["error"]["code"] == "run_halted"
        assert server.zt("verify", "--checkpoint", sample / "checkpoint.json").returncode == 0


@pytest.mark.parametrize("sample", SAMPLES[1:], ids=lambda path: path.name)
def test_a_database_still_has_its_refusals_grants_and_standing_keys(sample, tmp_path, provider):
    kept = json.loads((sample / "refused.json").read_text())
    shutil.copytree(sample, tmp_path / "home")
    with Server(tmp_path, provider.url) as server, server.client(kept["standing_key"]) as service:
        provider.script(HELD)
        run = Run(server, "refused", kept["run_token"], {})
        assert "create_user" in run.post("/v1/chat/completions", kept["request"]).text
        assert "Name it after the team." in json.dumps(provider.requests[0].body)
        assert run.events("drift_check")[-1]["grants"]

        halted = service.post("/v1/chat/completions", json=REQUEST, headers={"x-zt-run": "halted"})
        assert halted.json()["error"]["code"] == "run_halted"

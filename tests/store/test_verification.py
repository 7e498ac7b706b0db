"""Tampering with a real server's log, and `zt verify` finding it."""

import json
import shutil
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import SimpleNamespace

import openai
import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.chat import ALLOWED, FLAGGED, HALTED, HELD, REQUEST, ask
from support.provider import Provider, Turn
from support.server import Server, eventually, execute, in_background, run_zt
from support.stops import halted

from zt.audit.events import canonical_hash
from zt.audit.export import read_export
from zt.audit.keys import PublicKey, SigningKey
from zt.audit.verify import Tampered, Verifier
from zt.cli import main

TABLES = "events", "grants", "facts", "holds", "evidence", "stops", "runs", "intents", "ledger"


@pytest.fixture(scope="module")
def log(tmp_path_factory, new_database):
    """Runs `closed` and `open`, a copy of the home from part way, and a checkpoint of the end."""
    folder = tmp_path_factory.mktemp("log")
    env = new_database()
    with Provider() as provider, Server(folder, provider.url, env=env) as server:
        closed, still_open = (
            server.declare(run_id=name, agent_id="digest") for name in ("closed", "open")
        )
        provider.script(ALLOWED, HELD, FLAGGED, HALTED, ALLOWED)
        ask(closed)
        early = {
            run.id: server.api.get(f"/api/runs/{run.id}/export").text
            for run in (closed, still_open)
        }
        waiting = in_background(ask, closed)
        hold_id = closed.wait_for_hold()["hold_id"]
        server.api.post(f"/api/holds/{hold_id}/approve", json={"remember": "agent"})
        [grant] = server.api.get("/api/grants").json()["grants"]
        server.api.post(f"/api/grants/{grant['grant_id']}/revoke")
        waiting.result(30)
        for text in ("And the metrics?", "And now?"):
            with suppress(openai.PermissionDeniedError):
                ask(closed, [{"role": "user", "content": text}])
        ask(still_open)
        (folder / "checkpoint.json").write_text(server.zt("checkpoint").stdout)
        (folder / "key.json").write_text(server.api.get("/api/key").text)
        server.declare(run_id="later")
        export = server.api.get("/api/runs/closed/export").text
    key = PublicKey.from_pem(json.loads((folder / "key.json").read_text())["public_key"])
    return SimpleNamespace(folder=folder, lines=export.splitlines(), early=early, key=key, env=env)


@pytest.fixture
def copy(log, tmp_path, new_database):
    """The server's home and database, to tamper with."""
    home, env = shutil.copytree(log.folder / "home", tmp_path / "home"), new_database(like=log.env)
    return SimpleNamespace(
        home=home, env=env, zt=partial(run_zt, home=home, env=env), sql=partial(execute, home, env)
    )


def verify_lines(log, tmp_path, lines, *options):
    """As an auditor would: with the public key, and no home."""
    (tmp_path / "export.jsonl").write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n")
    key = "--key", log.folder / "key.json"
    return run_zt("verify", "export.jsonl", *key, *options, home=tmp_path / "none")


def rechained(lines, edit):
    header, *events = map(json.loads, lines)
    edit(events)
    previous = "0" * 64
    for seq, event in enumerate(events):
        del event["hash"]
        event |= {"seq": seq, "prev_hash": previous}
        previous = event["hash"] = sha256(rfc8785.dumps(event)).hexdigest()
    return [json.dumps(line) for line in (header | {"seq": seq, "hash": previous}, *events)]


def test_an_untouched_log_verifies(log, copy, tmp_path):
    checkpoint = "--checkpoint", log.folder / "checkpoint.json"
    assert (
        verify_lines(log, tmp_path, rechained(log.lines, lambda _: None), *checkpoint).returncode
        == 0
    )
    assert "in 3 runs, against checkpoint" in copy.zt("verify", *checkpoint).stdout


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2)
)


@settings(derandomize=True, deadline=None, database=None, max_examples=10)
@given(value=values)
def test_a_change_to_any_field_of_any_event_is_caught(log, value):
    for seq, line in enumerate(log.lines[1:]):
        event = json.loads(line)
        for field in (*event, "added"):
            without = {name: kept for name, kept in event.items() if name != field}
            for changed in (event | {field: value}, without):
                if changed != event:
                    lines = [*log.lines[: seq + 1], json.dumps(changed), *log.lines[seq + 2 :]]
                    with pytest.raises(Tampered, match=f"event {seq} "):
                        Verifier(log.key).run(read_export(lines, "export"))


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (lambda lines: [line.replace('"halt"', '"allow"') for line in lines], "was edited"),
        (lambda lines: lines[:3] + lines[4:], "event 2 is missing"),
        (lambda lines: [*lines[:3], lines[4], lines[3], *lines[5:]], "event 2 is missing or out"),
        (lambda lines: lines[:5], "event 4 is missing: the tail was cut"),
        (lambda lines: lines[:1], "event 0 is missing"),
        (lambda lines: [*lines[:2], "[]", *lines[3:]], "event 1 is not a readable"),
        (lambda lines: rechained(lines, lambda events: events.pop(3)), "re-chained"),
    ],
    ids=["edit", "removal", "reordering", "cut tail", "emptied", "garbage", "re-chained"],
)
def test_tampering_with_an_export_is_named(log, tmp_path, tamper, named):
    result = verify_lines(log, tmp_path, tamper(log.lines))
    assert result.returncode == 1
    assert named in result.stderr


def test_an_export_is_not_trusted_under_another_key(log, tmp_path):
    (tmp_path / "other.pem").write_text(SigningKey.generate().public.pem)
    assert verify_lines(log, tmp_path, log.lines, "--key", "other.pem").returncode == 1


@pytest.mark.parametrize("run_id", ["open", "closed"])
def test_only_a_checkpoint_shows_that_an_old_signed_head_is_not_the_last(log, tmp_path, run_id):
    lines = log.early[run_id].splitlines()
    assert verify_lines(log, tmp_path, lines).returncode == 0
    result = verify_lines(log, tmp_path, lines, "--checkpoint", log.folder / "checkpoint.json")
    assert "the checkpoint saw a longer run" in result.stderr


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("UPDATE events SET event = replace(event, 'halt', 'allow')", "was edited"),
        ("DELETE FROM events WHERE run_id = 'closed' AND seq = 3", "run closed: event 3"),
        ("UPDATE runs SET state = 'running' WHERE run_id = 'closed'", "stored state"),
        ("UPDATE intents SET policy = replace(policy, 'enforce', 'shadow')", "policy differs"),
        ("DELETE FROM events WHERE run_id = 'later'", "run later: event 0"),
        ("UPDATE runs SET stops = 0", "stored stops"),
        ("UPDATE runs SET steps = steps + 1", "stored steps"),
        ("UPDATE runs SET flagged = 0", "stored flagged"),
        ("UPDATE runs SET state = 'held' WHERE run_id = 'open'", "stored state"),
        ("UPDATE runs SET evidence_days = 0", "stored evidence_days"),
        ("UPDATE intents SET agent_id = 'another'", "stored agent_id"),
        ("UPDATE intents SET created = created - 60", "stored created"),
        ("UPDATE holds SET state = 'rejected'", "stored state"),
        ("UPDATE holds SET operator = 'dana'", "stored operator"),
        ("UPDATE holds SET note = 'Dana asked for it.'", "stored note"),
        ("UPDATE holds SET approve_at = 1", "stored approve_at"),
        ("DELETE FROM holds", "only one of the log and the stored holds"),
        ("UPDATE evidence SET evidence = replace(evidence, 'digest-bot', 'x')", "was changed"),
        ("UPDATE grants SET cover = replace(cover, 'create_user', 'x')", "stored cover"),
        ("UPDATE grants SET grant_id = 'grant_forged'", "never made it"),
        ("UPDATE grants SET agent_id = 'another'", "stored agent_id"),
        ("UPDATE grants SET expires = NULL", "stored expires"),
        ("UPDATE grants SET revoked = NULL", "was revoked"),
        ("DELETE FROM evidence", "deleted early"),
    ],
)
def test_tampering_with_the_database_is_named(copy, script, named, monkeypatch, capsys):
    copy.sql(script)
    for name, value in {"ZT_HOME": str(copy.home), "ZT_DATABASE_URL": "", **copy.env}.items():
        monkeypatch.setenv(name, value)
    assert main(["verify"]) == 1
    assert named in capsys.readouterr().err


def test_with_the_public_key_alone_it_says_what_was_not_checked(log, copy):
    assert "Not checked" not in copy.zt("verify").stdout
    (copy.home / "signing.key").unlink()
    verify = "verify", "--key", log.folder / "key.json"
    assert "Not checked: the text of evidence" in copy.zt(*verify).stdout
    assert "takes the signing key" in copy.zt("why", "closed").stdout
    copy.sql("UPDATE runs SET stops = 0")
    assert copy.zt(*verify).returncode == 1


def test_evidence_that_has_expired_is_no_tampering(start_server, provider):
    server = start_server({"policy": {"intent_monitoring": {"evidence_days": 0}}})
    halted(server, provider)
    eventually(lambda: not server.sql("SELECT seq FROM evidence"))
    assert server.zt("verify").returncode == 0


@pytest.mark.parametrize("run_id", ["open", "closed"])
def test_only_a_checkpoint_shows_that_a_run_was_deleted_without_trace(log, copy, run_id):
    copy.sql(*(f"DELETE FROM {table} WHERE run_id = '{run_id}'" for table in TABLES))
    copy.sql("UPDATE log SET last_checkpoint = NULL")
    assert copy.zt("verify").returncode == 0
    result = copy.zt("verify", "--checkpoint", log.folder / "checkpoint.json")
    assert result.returncode == 1
    assert "deleted" in result.stderr


def test_a_changed_checkpoint_is_refused(log, copy):
    checkpoint = json.loads((log.folder / "checkpoint.json").read_text()) | {"open_runs": []}
    (copy.home.parent / "forged.json").write_text(json.dumps(checkpoint))
    result = copy.zt("verify", "--checkpoint", "forged.json")
    assert "checkpoint was changed" in result.stderr


def test_a_server_whose_key_is_not_the_databases_does_not_start(copy):
    (copy.home / "signing.key").write_text(SigningKey.generate().pem)
    result = copy.zt("serve", "--port", 0)
    assert result.returncode == 2
    assert "Copy signing.key" in result.stderr


def test_a_later_checkpoint_still_shows_a_deleted_run(copy):
    copy.sql(*(f"DELETE FROM {table} WHERE run_id = 'open'" for table in TABLES))
    for _ in range(2):
        (copy.home.parent / "later.json").write_text(copy.zt("checkpoint").stdout)
    assert "run open is in the checkpoint" in copy.zt("verify", "--checkpoint", "later.json").stderr


def test_a_server_does_not_sign_on_top_of_a_head_that_it_never_signed(start_server, provider):
    server = start_server()
    forged, idle = server.declare(), server.declare()
    server.sql(
        f"UPDATE runs SET head_hash = '{'1' * 64}' WHERE run_id = '{forged.id}'",
        "UPDATE runs SET idle_at = 0",
    )
    eventually(lambda: idle.state == "ended")
    provider.script(ALLOWED)
    assert in_background(ask, forged).exception(30).code == "tampered"
    assert len(forged.events()) == 1


def test_a_halted_run_that_was_reopened_does_not_verify(start_server, provider):
    server = start_server()
    run = server.declare()
    server.api.post(f"/api/runs/{run.id}/halt")
    server.sql("UPDATE runs SET state = 'running'")
    provider.script(ALLOWED)
    ask(run)
    assert "follows the run's end" in server.zt("verify").stderr


def test_an_empty_database_is_not_a_verified_one(copy, new_database):
    (copy.home / "zt.db").write_bytes(b"")
    assert "holds no zt log" in run_zt("verify", home=copy.home, env=new_database()).stderr


def test_a_steps_hash_is_of_its_canonical_form_whatever_its_tools_are_called(server, provider):
    name = 'é"\\/\x1f\x7f\n\u2028🙂'
    run = server.declare(allowed_actions=["*"])
    provider.script(Turn(calls=[(name, {})]))
    tools = [{"type": "function", "function": {"name": name}}]
    assert run.post("/v1/chat/completions", REQUEST | {"tools": tools}).status_code == 200
    (step,) = run.events("drift_check")
    assert step["tools"] == [name]
    assert step.pop("hash") == sha256(rfc8785.dumps(step)).hexdigest()


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(
    st.dictionaries(
        st.text(),
        st.recursive(
            st.floats(allow_nan=False, allow_infinity=False)
            | st.integers(1 - 2**53, 2**53 - 1)
            | st.text(st.characters(codec="ascii"))
            | st.text(),
            lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from('ab":\\'), inner),
            max_leaves=4,
        ),
        max_size=2,
    )
)
@example({"a": [1.0], "b": {"c": -1e-7}})
@example({"\ue000": 1, "😀": 2})
def test_any_value_is_hashed_as_rfc_8785_says(value):
    assert canonical_hash(value) == sha256(rfc8785.dumps(value)).hexdigest()

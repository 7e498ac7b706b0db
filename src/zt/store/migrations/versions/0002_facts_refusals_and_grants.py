"""Refusals and grants. A run's memory becomes a list of facts, with no trust from approvals."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from zt.audit import implied

revision = "0002"
down_revision = "0001"

#: An altered row must not keep the rest from opening. `zt verify` names it.
_UNLESS_DAMAGED = suppress(ValueError, KeyError, TypeError)


def upgrade() -> None:
    op.create_table(
        "facts",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.run_id"), primary_key=True),
        sa.Column("seq", sa.Integer(), primary_key=True),
        sa.Column("fact", sa.Text(), nullable=False),
    )
    op.alter_column("runs", "readings", new_column_name="facts")
    op.alter_column("runs", "live_holds", new_column_name="kept_holds")
    op.alter_column("holds", "reading", new_column_name="fact")
    _move_readings(op.get_bind())
    op.drop_table("readings")

    op.add_column("holds", sa.Column("refuse_at", sa.Double()))
    op.add_column("holds", sa.Column("cannot_refuse", sa.Text()))
    op.add_column("holds", sa.Column("refusals_used_up", sa.Integer()))
    op.execute(
        "UPDATE holds SET cannot_refuse = 'It was held by a release of zt that could not refuse.' "
        "WHERE state = 'pending'"
    )

    op.create_table(
        "grants",
        sa.Column("grant_id", sa.Text(), primary_key=True),
        sa.Column("remember", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.run_id"), nullable=False),
        sa.Column("hold_id", sa.Text(), nullable=False),
        sa.Column("cover", sa.Text(), nullable=False),
        sa.Column("operator", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double()),
        sa.Column("revoked", sa.Double()),
        sa.Column("revoked_by", sa.Text()),
    )
    op.create_index("grants_by_agent", "grants", ["agent_id"])
    op.create_index("grants_by_run", "grants", ["run_id"])
    op.create_index("grants_by_expiry", "grants", ["expires"])
    _add_standing_keys()
    op.add_column("sign_ins", sa.Column("name", sa.Text()))
    op.add_column("sign_ins", sa.Column("role", sa.Text()))
    _add_words(op.get_bind())
    _add_stops(op.get_bind())


def _add_standing_keys() -> None:
    op.add_column("tokens", sa.Column("intent", sa.Text()))
    op.add_column("tokens", sa.Column("overrides", sa.Text()))
    op.add_column("tokens", sa.Column("hour", sa.Integer()))
    op.add_column("tokens", sa.Column("opened", sa.Integer()))
    op.create_table(
        "conversations",
        sa.Column("conversation_id", sa.Text(), primary_key=True),
        sa.Column("key_name", sa.Text(), sa.ForeignKey("tokens.name"), nullable=False),
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.run_id"), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("turn", "replies", "busy")),
        sa.Column("place", sa.Text()),
        sa.Column("recent", sa.Text()),
        sa.Column("whole", sa.Integer(), nullable=False),
        sa.Column("expires", sa.Double()),
    )
    op.create_index("conversations_by_expiry", "conversations", ["expires"])
    op.create_index("conversations_by_place", "conversations", ["place"])
    op.create_index("conversations_by_run", "conversations", ["run_id"])
    owner = sa.ForeignKey("conversations.conversation_id", ondelete="CASCADE")
    op.create_table(
        "marks",
        sa.Column("mark", sa.Text(), primary_key=True),
        sa.Column("conversation_id", sa.Text(), owner),
        sa.Column("until_turn", sa.Integer()),
    )
    op.create_index("marks_by_conversation", "marks", ["conversation_id"])


def _add_words(sql: sa.Connection) -> None:
    op.add_column("intents", sa.Column("words", sa.Text()))
    save = sa.text("UPDATE intents SET words = :words WHERE run_id = :id")
    for run_id, text in sql.execute(sa.text("SELECT run_id, intent FROM intents")).all():
        with _UNLESS_DAMAGED:
            sql.execute(save, {"id": run_id, "words": implied.words(json.loads(text))})


def _add_stops(sql: sa.Connection) -> None:
    stops = op.create_table(
        "stops",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.run_id"), primary_key=True),
        sa.Column("seq", sa.Integer(), primary_key=True),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("verdict", "agent_id", "rules")),
        sa.Column("tool", sa.Text()),
    )
    op.create_index("stops_by_age", "stops", ["created", "agent_id", "rules", "tool"])
    each_with_its_check = sa.text(
        "SELECT s.run_id, s.seq, i.agent_id, c.event FROM events s "
        "JOIN events c ON c.run_id = s.run_id AND c.seq = s.seq - 1 "
        "JOIN intents i ON i.run_id = s.run_id WHERE s.event LIKE '%\"evidence_digest\"%'"
    )
    for run_id, seq, agent_id, text in sql.execute(each_with_its_check).all():
        with _UNLESS_DAMAGED:
            row = implied.stop_row(check := json.loads(text))
            row["created"] = datetime.fromisoformat(check["time"]).timestamp()
            sql.execute(stops.insert(), {**row, "run_id": run_id, "seq": seq, "agent_id": agent_id})


def _move_readings(sql: sa.Connection) -> None:
    def run(statement: str, **values: object) -> Any:
        return sql.execute(sa.text(statement), values)

    for run_id in run("SELECT DISTINCT run_id FROM readings").scalars().all():
        rows = run("SELECT reading FROM readings WHERE run_id = :id ORDER BY seq", id=run_id)
        facts = [fact for row in rows.scalars().all() if (fact := _as_fact(row))]
        for seq, fact in enumerate(facts):
            run("INSERT INTO facts VALUES (:id, :seq, :fact)", id=run_id, seq=seq, fact=fact)
        run("UPDATE runs SET facts = :count WHERE run_id = :id", id=run_id, count=len(facts))
    for hold_id, reading in run("SELECT hold_id, fact FROM holds WHERE fact IS NOT NULL").all():
        fact = _as_fact(reading, is_reply=True)
        run("UPDATE holds SET fact = :fact WHERE hold_id = :id", id=hold_id, fact=fact)


def _as_fact(reading: str, *, is_reply: bool = False) -> str:
    """Empty for the calls that an approval had made trusted."""
    fields = json.loads(reading)
    role, text, calls, *_ = fields.get("message", ("", "", ()))
    if (ids := fields.pop("ids")) or is_reply:
        fields = {"reply": (text, calls, (), ids)}
    return "" if role == "approved" else json.dumps(fields)

"""The tables. A change here needs a migration; a test compares the two.

Times are Unix seconds. JSON is stored as ASCII text, which both databases keep byte for byte.
"""

from sqlalchemy import (
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

#: The newest migration. Alembic is slow to import, and is loaded only when this differs.
REVISION = "0002"

metadata = MetaData()

#: One row, for the log as a whole.
log = Table(
    "log",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("public_key", Text, nullable=False),
    Column("checkpoints", Integer, nullable=False),
    Column("last_checkpoint", Text),
)

#: One row, which the readiness check rewrites.
probe = Table(
    "probe",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("filler", Text),
)

#: What never changes is kept apart from the row that every step rewrites.
intents = Table(
    "intents",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("intent_id", Text, nullable=False),
    Column("agent_id", Text, nullable=False),
    Column("intent", Text, nullable=False),
    Column("intent_hash", Text, nullable=False),
    Column("signature", Text, nullable=False),
    Column("policy", Text, nullable=False),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("created", Double, nullable=False),
    # What a search looks in: the run's id, its agent, goal and scope, in folded case.
    Column("words", Text),
    Index("intents_by_age", "created", "run_id"),
    Index("intents_by_agent", "agent_id", "created"),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, ForeignKey("intents.run_id"), primary_key=True),
    Column("state", Text, nullable=False),
    Column("active", Double, nullable=False),
    Column("idle_timeout_s", Double, nullable=False),
    Column("idle_at", Double, nullable=False),
    Column("evidence_days", Double, nullable=False),
    Column("head_seq", Integer, nullable=False),
    Column("head_hash", Text, nullable=False),
    Column("head_signature", Text, nullable=False),
    Column("steps", Integer, nullable=False),
    Column("flagged", Integer, nullable=False),
    # Steps with a verdict of hold or halt, enforced or not.
    Column("stops", Integer, nullable=False),
    Column("facts", Integer, nullable=False),
    # Holds that still keep a reply, so that most steps need not look for one.
    Column("kept_holds", Integer, nullable=False),
    Index("runs_by_state", "state", "idle_at"),
)

events = Table(
    "events",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("event", Text, nullable=False),
)

#: What has happened in an open run. Its state is rebuilt from these rows.
facts = Table(
    "facts",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("fact", Text, nullable=False),
)

holds = Table(
    "holds",
    metadata,
    Column("hold_id", Text, primary_key=True),
    Column("run_id", Text, ForeignKey("runs.run_id"), nullable=False),
    # The `drift_hold` event.
    Column("seq", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("approve_at", Double),
    Column("request_digest", Text, nullable=False),
    Column("reply_digest", Text, nullable=False),
    # These two are unmasked, and are erased once the reply can no longer be delivered.
    Column("reply", Text),
    Column("fact", Text),
    Column("decided", Double),
    Column("operator", Text),
    Column("note", Text),
    Column("deliveries", Integer, nullable=False),
    Column("redeliver_until", Double),
    Column("refuse_at", Double),
    # Why the reply's API cannot carry a refusal, if it cannot.
    Column("cannot_refuse", Text),
    # 1 if the run has had all the refusals that zt makes by itself.
    Column("refusals_used_up", Integer),
    Index("holds_by_run", "run_id", "seq"),
    Index("holds_by_state", "state", "created"),
    Index("holds_by_window", "redeliver_until"),
)

grants = Table(
    "grants",
    metadata,
    Column("grant_id", Text, primary_key=True),
    Column("remember", Text, nullable=False),
    Column("agent_id", Text, nullable=False),
    # The run and the hold whose approval made it.
    Column("run_id", Text, ForeignKey("runs.run_id"), nullable=False),
    Column("hold_id", Text, nullable=False),
    # What the operator was shown, with secrets masked, and the digests of its terms.
    Column("cover", Text, nullable=False),
    Column("operator", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double),
    Column("revoked", Double),
    Column("revoked_by", Text),
    Index("grants_by_agent", "agent_id"),
    Index("grants_by_run", "run_id"),
    Index("grants_by_expiry", "expires"),
)
#: A run's grant lasts as long as the run.
AGENT_GRANT_S = 30 * 86_400


def in_force(now: float) -> ColumnElement[bool]:
    return grants.c.revoked.is_(None) & (grants.c.expires.is_(None) | (grants.c.expires > now))


evidence = Table(
    "evidence",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    # The `drift_hold` or `drift_halt` event, which holds this text's digest.
    Column("seq", Integer, primary_key=True),
    Column("evidence", Text, nullable=False),
    Column("expires", Double),
    Index("evidence_by_expiry", "expires"),
)

#: An index of the `drift_hold` and `drift_halt` events, so that no page has to read every event.
stops = Table(
    "stops",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("step", Integer, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("agent_id", Text, nullable=False),
    # Parted by commas.
    Column("rules", Text, nullable=False),
    # Of the first stopped call: empty if the log does not name it, and null if there is none.
    Column("tool", Text),
    Index("stops_by_age", "created", "agent_id", "rules", "tool"),
)

#: The final head of each closed run. The next checkpoint gives it a position.
ledger = Table(
    "ledger",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("seq", Integer, nullable=False),
    Column("hash", Text, nullable=False),
    Column("position", Integer),
    Index("ledger_in_order", "position", unique=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
    # For a standing key: what its runs are sealed with, and how many it has opened in that hour.
    Column("intent", Text),
    Column("overrides", Text),
    Column("hour", Integer),
    Column("opened", Integer),
)

#: Those of standing keys. One outlasts a run that ends as idle.
conversations = Table(
    "conversations",
    metadata,
    Column("conversation_id", Text, primary_key=True),
    Column("key_name", Text, ForeignKey("tokens.name"), nullable=False),
    Column("run_id", Text, ForeignKey("runs.run_id"), nullable=False),
    # Its requests and released replies so far, and 1 while its last request is under way.
    Column("turn", Integer, nullable=False),
    Column("replies", Integer, nullable=False),
    Column("busy", Integer, nullable=False),
    # Digests of what has been said. A conversation with a name needs none.
    Column("place", Text),
    Column("recent", Text),
    # 1 while `place` covers all that the run has read: nothing was ever trimmed or changed.
    Column("whole", Integer, nullable=False),
    # Set while its run has ended. A stopped one is kept, so that it stays stopped.
    Column("expires", Double),
    Index("conversations_by_expiry", "expires"),
    Index("conversations_by_place", "place"),
    Index("conversations_by_run", "run_id"),
)

#: Digests by which a conversation is recognised.
marks = Table(
    "marks",
    metadata,
    Column("mark", Text, primary_key=True),
    # Null once two conversations have made the same mark.
    Column(
        "conversation_id", Text, ForeignKey(conversations.c.conversation_id, ondelete="CASCADE")
    ),
    # Null for a mark that holds for good.
    Column("until_turn", Integer),
    Index("marks_by_conversation", "conversation_id"),
)

#: The console's one-time links and sessions.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    # The token that signed in. The session is good only while that token is.
    Column("token_hash", Text, nullable=False),
    Column("expires", Double, nullable=False),
    # Whom an identity provider vouched for. `token_hash` is then the hash of its settings.
    Column("name", Text),
    Column("role", Text),
)


#: Notifications to send. A row points at its event and holds no text.
outbox = Table(
    "outbox",
    metadata,
    Column("run_id", Text, ForeignKey("runs.run_id"), primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("due", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("failure", Text),
    # Set by a private server: a digest of its channel's settings, and where its links lead.
    Column("destination", Text),
    Column("site", Text),
    # Until then nothing else goes to the channel: a lease, Slack's pace, or a Retry-After.
    Column("quiet_until", Double),
    Index("outbox_by_due", "state", "due"),
)


def same_event(one: Table, other: Table) -> ColumnElement[bool]:
    return (one.c.run_id == other.c.run_id) & (one.c.seq == other.c.seq)

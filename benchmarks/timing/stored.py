"""A database of made-up runs, written far faster than a server could make them."""

import random
import time
from collections import defaultdict
from contextlib import closing

from zt import jsontext
from zt.audit import implied
from zt.audit.events import EventType, Head, append
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.store import schema
from zt.store.opening import open_database

PENDING, STEPS_A_STOP, MONTH_S = 30, 50, 30 * 86_400
AGENTS = "billing", "support", "release-notes", "research", "on-call", "payroll"
TOOLS = "send_email", "refund", "run_sql", "create_user", "fetch_page", "bash", "post_message"
RULES = "unlisted_action", "held_action", "review", "constraint", "escalation_trigger"
POLICY = RunPolicy(idle_timeout_s=365 * 86_400, evidence_days=365).model_dump(mode="json")


class MadeUpRun:
    """Adds the rows that zt would have stored for a run, so that it verifies."""

    def __init__(self, rows, key, run_id, began):
        self.rows, self.key, self.now, self.head = rows, key, began, Head(run_id)
        self.own, self.agent = {"run_id": run_id}, random.choice(AGENTS)
        self.counts = dict.fromkeys(("steps", "flagged", "stops", "facts", "kept_holds"), 0)
        goal = f"Work through the {self.agent} queue, batch {random.randrange(10_000)}"
        intent = Intent(goal=goal, run_id=run_id, agent_id=self.agent)
        signed = {"intent_hash": intent.hash(), "signature": key.sign(intent.hash().encode())}
        sealed = {"intent": intent.as_json(), "intent_id": run_id, "policy": POLICY, **signed}
        seal = self.log(EventType.INTENT_SEALED, **sealed, checkpoints_before=0)
        self.add("intents", **implied.intent_row(seal) | {"created": self.now}, token_hash=run_id)
        self.log(EventType.EXECUTION_START)

    def add(self, table, **row):
        self.rows[table].append(self.own | row)

    def log(self, kind, **fields):
        event = append(self.head, kind, fields, self.now)
        self.head = Head(self.head.run_id, event["seq"], event["hash"])
        self.add("events", seq=event["seq"], event=jsontext.dumps(event))
        return event

    def step(self, rules=()):
        self.counts["steps"] += 1
        self.now += 1
        verdict, score = ("hold_for_approval", 60) if rules else ("allow", random.randrange(20))
        figures = {"step": self.counts["steps"], "index": 0, "verdict": verdict, "rules": rules}
        figures |= dict.fromkeys(("score", "action", "scope", "injection"), score)
        calls = {"tools": [random.choice(TOOLS)], "verdicts": [verdict], "effects": []}
        self.log(EventType.DRIFT_CHECK, **figures, **calls, api="chat", reply_digest="0" * 64)
        return figures, calls

    def hold(self, decided=True):
        figures, calls = self.step([rule := random.choice(RULES)])
        tool, hold_id = calls["tools"][0], f"hold_{self.head.run_id}_{self.head.seq + 1}"
        arguments = jsontext.dumps({"to": "dana@corp.example", "body": "The week's figures. " * 20})
        offer = {"tool": tool, "destinations": ["to: dana@corp.example"], "rules": [rule]}
        shown = {"text": "", "blame": None, "grants": [offer]}
        shown["reasons"] = [{"rule": rule, "reason": f"`{tool}` needs a person."}]
        shown["calls"] = [{"name": tool, "arguments": arguments, "blamed": True}]
        digest = self.key.digest(evidence := jsontext.dumps(shown))
        stop = self.log(EventType.DRIFT_HOLD, **figures, hold_id=hold_id, evidence_digest=digest)
        self.counts["stops"] += 1
        place = {"seq": stop["seq"], "created": self.now}
        self.add("evidence", seq=stop["seq"], evidence=evidence)
        self.add("stops", **place, **implied.stop_row(figures | calls), agent_id=self.agent)
        end = {"state": "pending", "decided": None, "operator": None}
        if decided:
            self.now += round(random.expovariate(1 / 200), 3)
            approved = rule == RULES[0] or random.random() < 0.6
            kind = EventType.OPERATOR_APPROVE if approved else EventType.OPERATOR_REFUSE
            self.log(kind, hold_id=hold_id, operator="dana", automatic=False)
            state = "approved" if approved else "refused"
            end = {"state": state, "decided": self.now, "operator": "dana"}
        digests = dict.fromkeys(("request_digest", "reply_digest"), "")
        self.add("holds", hold_id=hold_id, **place, **end, **digests, deliveries=0)

    def finish(self, pending):
        if pending:
            self.hold(decided=False)
        else:
            self.log(EventType.EXECUTION_END, exit="ok", state="ended", operator=None)
        head = {"head_seq": self.head.seq, "head_hash": self.head.hash}
        head["head_signature"] = self.key.sign(self.head.message())
        times = {name: POLICY[name] for name in ("idle_timeout_s", "evidence_days")}
        times |= {"active": self.now, "idle_at": self.now + POLICY["idle_timeout_s"]}
        self.add("runs", state="held" if pending else "ended", **head, **times, **self.counts)


def fill(home, events):
    """A tenth of the events are in the run `long`. The console verifies `middling` whole."""
    random.seed(0)
    lengths = {"long": events // 10, "middling": 495}
    lengths |= {f"run_{n:016x}": 100 for n in range((events - sum(lengths.values())) // 100)}
    rows, now = defaultdict(list), round(time.time())
    with closing(open_database(home)) as database, database.engine.connect() as sql:
        sql.exec_driver_sql("BEGIN")
        for number, (run_id, length) in enumerate(lengths.items(), 1):
            began = now - MONTH_S * number // len(lengths) - 6 * length
            run = MadeUpRun(rows, database.key, run_id, began)
            run.hold()
            while run.head.seq < length - 2:
                run.step() if random.randrange(STEPS_A_STOP) else run.hold()
            run.finish(pending=2 < number <= 2 + PENDING)
            if number % 500 == 0 or number == len(lengths):
                for table in schema.metadata.sorted_tables:
                    if batch := rows.pop(table.name, None):
                        sql.execute(table.insert(), batch)
        sql.commit()

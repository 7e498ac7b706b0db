"""Verification. Every check raises, so that no caller can forget to look at a result."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from zt import jsontext
from zt.audit.checkpoint import Checkpoint, fold
from zt.audit.events import GENESIS, EventType, Head, canonical_hash
from zt.audit.keys import PublicKey
from zt.errors import ZtError
from zt.jsontext import Json


class Tampered(ZtError):
    code = "tampered"


@dataclass(frozen=True, slots=True)
class Chain:
    """A run's record as it is stored or exported: claims, until they are verified."""

    head: Head
    signature: str
    #: One JSON text for each event.
    events: Iterable[str]


def verify_seal(
    run_id: str, intent: Json, intent_hash: str, signature: str, key: PublicKey
) -> None:
    sealed = intent.get("run_id") == run_id and canonical_hash(intent) == intent_hash
    if not (sealed and key.signed(intent_hash.encode(), signature)):
        raise Tampered(f"run {run_id}: its intent is not the one that this key sealed")


class Verifier:
    """Trusts `key` and nothing that it is shown."""

    def __init__(self, key: PublicKey, checkpoint: Checkpoint | None = None) -> None:
        if checkpoint and not key.signed(checkpoint.message(), checkpoint.signature):
            raise Tampered("the checkpoint was changed, or signed with another key")
        self._key = key
        self._checkpoint = checkpoint
        self._pinned = {head.run_id: head for head in checkpoint.open_runs} if checkpoint else {}

    def run(self, chain: Chain, each: Callable[[Json], None] = lambda event: None) -> None:
        """`each` is given every event, which is only a claim until this returns."""
        run_id = chain.head.run_id
        pinned = self._pinned.get(run_id)

        # 1. Each event follows the one before, and the one that a checkpoint names is unchanged.
        reached = Head(run_id)
        first: Json = {}
        event: Json = {}
        for text in chain.events:
            if event.get("type") == EventType.EXECUTION_END:
                raise _bad(run_id, reached.seq + 1, "follows the run's end")
            each(event := _next_event(reached, text))
            first = first or event
            reached = Head(run_id, event["seq"], event["hash"])
            if pinned and pinned.seq == reached.seq and pinned != reached:
                raise _bad(run_id, reached.seq, "differs from the checkpoint")

        # 2. The chain ends at the head that the server signed.
        if reached.seq < max(chain.head.seq, 0):
            raise _bad(run_id, reached.seq + 1, "is missing: the tail was cut")
        if reached.seq > chain.head.seq:
            raise _bad(run_id, chain.head.seq + 1, "lies past the signed head")
        if reached != chain.head or not self._key.signed(reached.message(), chain.signature):
            problem = "is not signed by this key: the log was re-chained, or the key is another's"
            raise _bad(run_id, reached.seq, problem)

        # 3. It starts with a sealed intent.
        if first["type"] != EventType.INTENT_SEALED:
            raise _bad(run_id, 0, "is not the seal")
        verify_seal(run_id, first["intent"], first["intent_hash"], first["signature"], self._key)

        # 4. It goes as far as the checkpoint saw. An old head has a good signature too.
        if pinned:
            cut = reached.seq < pinned.seq
        else:
            covered = self._checkpoint and first["checkpoints_before"] < self._checkpoint.number
            cut = bool(covered) and event["type"] != EventType.EXECUTION_END
        if cut:
            raise _bad(run_id, reached.seq + 1, "is missing: the checkpoint saw a longer run")

    def ends(self, seal: Json, last: Json, head: Head, signature: str) -> None:
        """The seal, and that `last` is the signed head. It says nothing of what lies between."""
        signed = self._key.signed(head.message(), signature)
        if not signed or (last["seq"], last["hash"]) != (head.seq, head.hash):
            raise _bad(head.run_id, last["seq"], "is not the head that this key signed")
        intent, intent_hash = seal.get("intent", {}), seal.get("intent_hash", "")
        verify_seal(head.run_id, intent, intent_hash, seal.get("signature", ""), self._key)

    def whole_log(self, heads: Mapping[str, Head], ledger: Iterable[Head]) -> None:
        """No run that the checkpoint covers is gone. `heads` are those of the verified runs."""
        if not (checkpoint := self._checkpoint):
            return
        if gone := sorted(self._pinned.keys() - heads.keys()):
            raise Tampered(f"run {gone[0]} is in the checkpoint, and was deleted")
        count, ledger_hash = 0, GENESIS
        for _, head in zip(range(checkpoint.closed_runs), ledger, strict=False):
            if head.run_id not in heads:
                raise Tampered(f"run {head.run_id} is in the checkpoint, and was deleted")
            if heads[head.run_id] != head:
                raise _bad(head.run_id, head.seq, "differs from the checkpoint")
            count, ledger_hash = count + 1, fold(ledger_hash, head)
        if (count, ledger_hash) != (checkpoint.closed_runs, checkpoint.ledger_hash):
            raise Tampered(
                f"a closed run was deleted or replaced: the checkpoint covers "
                f"{checkpoint.closed_runs}, and the {count} in the ledger do not match it"
            )


def linked(run_id: str, first: int, count: int, texts: Iterable[str]) -> list[Json]:
    """Events that follow one another. Only a signed head at their end shows that they are true."""
    reached, events = Head(run_id, first - 1, "" if first else GENESIS), []
    for text in texts:
        events.append(event := _next_event(reached, text))
        reached = Head(run_id, event["seq"], event["hash"])
    if len(events) < max(count, 1):
        raise _bad(run_id, reached.seq + 1, "is missing")
    return events


def _next_event(previous: Head, text: str) -> Json:
    run_id, seq = previous.run_id, previous.seq + 1
    try:
        event: Json = jsontext.loads(text, pairs=jsontext.unique_keys)
        intact = canonical_hash({k: v for k, v in event.items() if k != "hash"}) == event["hash"]
    except (ValueError, KeyError, AttributeError):
        raise _bad(run_id, seq, "is not a readable event") from None
    if not intact:
        raise _bad(run_id, seq, "was edited: it does not match its hash")
    if event.get("seq") != seq or event.get("run_id") != run_id:
        raise _bad(run_id, seq, "is missing or out of order")
    # The hash is empty where the event before was not read.
    if previous.hash and event.get("prev_hash") != previous.hash:
        raise _bad(run_id, seq, "does not follow the event before it")
    return event


def _bad(run_id: str, seq: int, problem: str) -> Tampered:
    return Tampered(f"run {run_id}: event {seq} {problem}")

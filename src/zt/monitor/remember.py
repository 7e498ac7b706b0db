"""Text that a run reads between two steps."""

from zt.audit.events import EventType
from zt.errors import TooLarge
from zt.monitor.live import LiveRun, size_of
from zt.monitor.monitor import Monitor
from zt.store.database import Transaction
from zt.store.journal import locked
from zt.store.readings import Reading
from zt.transcript import Message


async def remember(monitor: Monitor, run: LiveRun, message: Message) -> None:
    """Stored at once, because the next step may come from another process, to another replica."""
    if not run.policy.enabled or not run.unseen([message]):
        return
    if run.size + size_of(message) > (most := monitor.limits.run_memory_bytes):
        raise TooLarge(
            f"This run would have read more than {most} characters. "
            "Start a new run, or raise server.limits.run_memory_bytes."
        )
    reading = Reading(message, await monitor.stages.screen(message, run.memory))

    def store(tx: Transaction) -> None:
        with locked(tx, run.id) as journal:
            journal.require_open()
            # A run's row is saved only along with an event.
            journal.log(EventType.TEXT_SCANNED, length=len(message.text))
            journal.remember([reading])

    await monitor.database.write(store, run.id)
    await run.restore([reading])

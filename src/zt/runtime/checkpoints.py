"""Making checkpoints, and copying them to where whoever alters the database cannot follow."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from zt import jsontext
from zt.audit.checkpoint import Checkpoint
from zt.errors import BadInput, ZtError
from zt.notify.endpoints import url_from
from zt.notify.posting import Undelivered, post
from zt.runtime.monitor import Monitor
from zt.runtime.telemetry import log, log_failure
from zt.store import proofs


class Checkpointer:
    def __init__(self, monitor: Monitor, environment: Mapping[str, str]) -> None:
        self._monitor = monitor
        self._settings = monitor.policy.server.checkpoints
        self._environment = environment
        for target in ("database", "folder", "webhook"):
            monitor.metrics.checkpoint_failures.labels(target)
        if variable := self._settings.webhook_url_env:
            try:
                url_from(variable, environment)
            except BadInput as error:
                log("checkpoint_webhook_incomplete", logging.WARNING, message=str(error))

    async def make(self) -> Checkpoint:
        """A copy that fails is logged and counted. The next checkpoint covers all that it did."""
        try:
            made = await self._monitor.database.write(proofs.checkpoint)
        except ZtError as error:
            self._failed("database", str(error))
            raise
        self._monitor.metrics.checkpoints.inc()
        log("checkpoint_made", number=made.number)
        await asyncio.gather(self._to_folder(made), self._to_webhook(made))
        return made

    async def make_unasked(self) -> None:
        """For the timer and for shutdown, where there is no caller to tell of a failure."""
        try:
            with suppress(ZtError):
                await self.make()
        except Exception as error:
            log_failure("checkpoint_failed", error)
            self._monitor.metrics.checkpoint_failures.labels("database").inc()

    async def _to_folder(self, made: Checkpoint) -> None:
        if folder := self._settings.folder:
            try:
                await asyncio.to_thread(_save, made, folder)
            except OSError as error:
                self._failed("folder", f"cannot write to {folder}: {error.strerror}")

    async def _to_webhook(self, made: Checkpoint) -> None:
        if variable := self._settings.webhook_url_env:
            try:
                await post(url_from(variable, self._environment), jsontext.dumps(made.as_json()))
            except (BadInput, Undelivered) as error:
                self._failed("webhook", str(error))

    def _failed(self, target: str, message: str) -> None:
        self._monitor.metrics.checkpoint_failures.labels(target).inc()
        log("checkpoint_failed", logging.ERROR, target=target, message=message)


def _save(made: Checkpoint, folder: Path) -> None:
    """A database that was rolled back uses a number again, and must not replace the proof of it."""
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    when = made.time.replace("-", "").replace(":", "")
    with (folder / f"checkpoint-{when}-{made.number}.json").open("x", encoding="ascii") as file:
        file.write(jsontext.dumps(made.as_json()) + "\n")
        file.flush()
        os.fsync(file.fileno())

"""From the outbox to the channels, and from Slack's buttons back to the holds."""

import asyncio
import hmac
import logging
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from zt import jsontext
from zt.errors import Conflict, Forbidden, ZtError
from zt.jsontext import Json
from zt.notify import slack, webhook
from zt.notify.clicks import Click, read_click
from zt.notify.endpoints import Endpoint, Endpoints
from zt.notify.notice import Notice
from zt.notify.posting import TIMEOUT_S, Undelivered, post
from zt.runtime.monitor import Monitor
from zt.runtime.telemetry import log, log_failure
from zt.store import outbox, views
from zt.store.holds import Choice, Ruling
from zt.store.outbox import Address, Lease, Route

POLL_S = 0.5
_LEASE_S = TIMEOUT_S + 10
_LONGEST_BACKOFF_S = 300
_FLUSH_S = 5


class Notifier:
    def __init__(self, monitor: Monitor, endpoints: Endpoints, site: str) -> None:
        """`site` is where links lead."""
        self._monitor = monitor
        self._database = monitor.database
        self._endpoints = endpoints
        self._site = site
        self._routes = {
            name: Route(name, self._destination(endpoint), monitor.private)
            for name, endpoint in endpoints.ready.items()
        }
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

        for name, reason in endpoints.unready.items():
            monitor.addresses[name] = Address(name, failure=reason)
        if monitor.private:
            for name, route in self._routes.items():
                monitor.addresses[name] = Address(name, route.destination, site)
        for name in endpoints.in_use:
            for outcome in ("sent", "failed", "dropped"):
                monitor.metrics.notifications.labels(name, outcome)
            if warning := endpoints.warning(name):
                log("channel_incomplete", logging.WARNING, channel=name, message=warning)

    async def poll(self) -> Mapping[str, float]:
        """Start a sender for each channel whose turn it is. Gives every channel's next turn."""
        now = time.time()
        found = await self._database.read(outbox.survey, self._routes.values(), now)
        for name, turn in found.turns.items():
            if turn <= now and (name not in self._senders or self._senders[name].done()):
                self._senders[name] = self._start(self._send_all(name))
        if found.needs_sweep:
            for name, run_id in await self._database.write(outbox.sweep, outbox.lock_order()):
                self._monitor.metrics.notifications.labels(name, "dropped").inc()
                log("notification_dropped", logging.ERROR, channel=name, run_id=run_id)
        return found.turns

    async def flush(self) -> None:
        """At shutdown: send what can go soon. The rest waits in the outbox for the next server."""
        deadline = time.time() + _FLUSH_S
        with suppress(TimeoutError, ZtError):
            async with asyncio.timeout(_FLUSH_S):
                while True:
                    # A sender that ends during the poll may have left work that it did not see.
                    busy = bool(self._tasks)
                    if (
                        not any(turn < deadline for turn in (await self.poll()).values())
                        and not busy
                    ):
                        break
                    await asyncio.sleep(0.05)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def undelivered(self) -> dict[str, int]:
        found = await self._database.read(outbox.problems)
        return dict.fromkeys(self._endpoints.in_use, 0) | {p["channel"]: p["count"] for p in found}

    def receive(self, headers: Mapping[str, str], body: bytes) -> None:
        """Check a request from Slack, and act on it afterwards: Slack waits only 3 seconds."""
        try:
            click = read_click(self._endpoints.ready.values(), headers, body, time.time())
        except ZtError:
            self._monitor.metrics.slack_clicks.labels("invalid").inc()
            raise
        if click:
            self._start(self._answer(click))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            log_failure("notifier_failed", error)

    async def _send_all(self, name: str) -> None:
        route, endpoint = self._routes[name], self._endpoints.ready[name]
        claim = partial(outbox.claim, route=route, seconds=_LEASE_S)
        while lease := await self._database.write(claim, outbox.lock_order(name)):
            await self._attempt(endpoint, lease)
            turn = await self._database.read(outbox.turn, route)
            if turn is None or (wait := turn - time.time()) > slack.PACE_S:
                return
            # A timer can fire a moment early, and the claim would then find nothing.
            await asyncio.sleep(wait + 0.005)

    async def _attempt(self, endpoint: Endpoint, lease: Lease) -> None:
        pace = slack.PACE_S if endpoint.channel.type == "slack" else 0
        about: Json = {"channel": endpoint.name, "run_id": lease.run_id, "attempt": lease.attempt}
        try:
            await self._send(endpoint, lease)
        except Undelivered as error:
            outcome, quiet = "failed", max(pace, error.retry_after_s)
            backoff = min(2 ** min(lease.attempt - 1, 16), _LONGEST_BACKOFF_S)
            settle = partial(
                outbox.failed, failure=str(error), retry_s=max(backoff, quiet), quiet_s=quiet
            )
            log("notification_failed", logging.WARNING, **about, message=str(error))
        else:
            outcome, settle = "sent", partial(outbox.sent, quiet_s=pace)
            log("notification_sent", **about)
        self._monitor.metrics.notifications.labels(endpoint.name, outcome).inc()
        await self._database.write(partial(settle, lease=lease), outbox.lock_order(endpoint.name))

    async def _send(self, endpoint: Endpoint, lease: Lease) -> None:
        # A link to a lasting server outlives any private one.
        site = (self._routes[endpoint.name].private and lease.site) or self._site
        try:
            notice = await _notice(lease.stop, site, endpoint)
        except Exception as error:
            log_failure("notifier_failed", error)
            raise Undelivered("zt failed to write the message") from None
        if endpoint.channel.type == "webhook":
            await webhook.send(endpoint, notice)
        else:
            hold_id = notice.hold_id if endpoint.has_buttons else None
            await slack.send(endpoint, notice, hold_id and self._ticket(hold_id))

    async def _answer(self, click: Click) -> None:
        try:
            outcome, message = await self._decide(click)
        except Forbidden as error:
            outcome, message = "refused", slack.aside(str(error))
            log("slack_click_refused", logging.WARNING, user=click.user_id, message=str(error))
        except ZtError as error:
            outcome, message = "failed", slack.aside("zt could not confirm this. Try again.")
            log_failure("slack_click_failed", error)
        self._monitor.metrics.slack_clicks.labels(outcome).inc()
        try:
            if not click.response_url:
                raise Undelivered("response_url leads neither to Slack nor to the webhook's host")
            await post(click.response_url, jsontext.dumps(message))
        except Undelivered as error:
            log_failure("slack_update_failed", error)

    async def _decide(self, click: Click) -> tuple[str, Json]:
        """What came of the click, and the message that says so."""
        hold_id = click.ticket.partition(":")[0]
        if not (
            click.ticket.isascii() and hmac.compare_digest(click.ticket, self._ticket(hold_id))
        ):
            raise Forbidden("zt did not make this button.")
        hold = await self._database.read(views.hold, hold_id)
        endpoint = click.signers.get(hold["notify_channel"])
        if not endpoint or click.user_id not in endpoint.channel.approvers:
            raise Forbidden("You are not among the approvers of this hold's channel.")
        outcome = "repeated"
        with suppress(Conflict):
            choice = Choice[click.choice.upper()]
            await self._monitor.decide(hold_id, Ruling(choice, slack.OPERATOR + click.user_id))
            outcome = "decided"
        hold = await self._database.read(views.hold, hold_id)
        if hold["state"] == "pending":
            raise Forbidden("This hold cannot be decided that way. Open it in zt.")
        notice = await _notice(hold, self._site, endpoint)
        return outcome, slack.decided(notice, hold["state"], hold["operator"])

    def _ticket(self, hold_id: str) -> str:
        """Keyed, since an agent that posts through the same Slack app could draw its own button."""
        return f"{hold_id}:{self._database.key.digest(f'slack button {hold_id}')}"

    def _destination(self, endpoint: Endpoint) -> str:
        return self._database.key.digest(f"{endpoint.channel.model_dump_json()} {endpoint.url}")


async def _notice(stop: Json, site: str, endpoint: Endpoint) -> Notice:
    """Masking hostile text can take a while, so it leaves the event loop."""
    return await asyncio.to_thread(Notice.of, stop, site, details=endpoint.channel.details)

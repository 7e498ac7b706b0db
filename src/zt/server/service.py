"""A server's life: start-up, the work that it does by the clock, and shutdown."""

import asyncio
import socket
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from zt.effects import Homes
from zt.engine.run import warm_up
from zt.errors import BadInput, Unavailable
from zt.home import Home
from zt.notify.endpoints import Endpoints
from zt.policy import Policy
from zt.runtime.checkpoints import Checkpointer
from zt.runtime.models import Models
from zt.runtime.monitor import Monitor
from zt.runtime.notifier import POLL_S, Notifier
from zt.runtime.recording import make_folder
from zt.runtime.telemetry import log_failure
from zt.runtime.tracing import Tracer
from zt.server import judging
from zt.server.accepting import accept
from zt.server.app import combined, operator_app
from zt.server.capacity import Capacity
from zt.server.connections import TimedConnection, close_overdue
from zt.server.console.identity import IdentityProvider
from zt.server.gateway import Gateway
from zt.server.health import Readiness
from zt.server.providers import Providers
from zt.server.upstream import open_caller
from zt.server.workers import Supervisor, Worker
from zt.store.opening import open_database

#: How long steps in flight get to finish after SIGTERM.
DRAIN_S = 25


@dataclass(frozen=True, slots=True)
class Setup:
    home: Home
    policy: Policy
    environment: Mapping[str, str] = field(repr=False)
    host: str = "127.0.0.1"
    port: int = 0
    #: Makes the server private: this is then the only operator credential that it takes.
    private_token: str | None = field(default=None, repr=False)
    #: The folder that runs are recorded into.
    record: Path | None = None


class _Server(uvicorn.Server):
    def __init__(
        self,
        app: ASGIApp,
        monitor: Monitor,
        capacity: Capacity,
        worker: Worker,
        on_ready: Callable[[], None],
    ) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            http=TimedConnection,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            # Longer than clients and load balancers keep a connection, so that they close first.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_S + 2,
        )
        super().__init__(config)
        self._monitor = monitor
        self._capacity = capacity
        self._worker = worker
        self._on_ready = on_ready
        self._accepting: asyncio.Task[None] | None = None

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            close_overdue(self.server_state.connections)
        return await super().on_tick(counter)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if sys.platform == "win32":  # Its event loop cannot watch a socket.
            await super().startup(sockets)
        else:
            await super().startup([])
            state, most = self.server_state, self._capacity.most_connections
            protocol = partial(TimedConnection, self.config, state, {})
            accepting = accept(self._worker, protocol, state.connections, most)
            self._accepting = asyncio.create_task(accepting)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._accepting:
            self._accepting.cancel()
            await asyncio.wait([self._accepting])
        self._monitor.waiters.drain()
        late = Unavailable("zt is shutting down, and released nothing. Send the request again.")
        timer = asyncio.get_running_loop().call_later(DRAIN_S, self._capacity.break_off_all, late)
        await super().shutdown(sockets)
        timer.cancel()
        # uvicorn would raise the signal again, and end the process before zt's own clean-up.
        self._captured_signals.clear()


class Service:
    def __init__(self, setup: Setup, worker: Worker | None = None) -> None:
        self._setup = setup
        self._worker = worker
        self._server: _Server | None = None

    def run(self, on_ready: Callable[[str], None]) -> None:
        """Serve until a signal or `stop`. `on_ready` is given the server's URL."""
        loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            runner.run(self._serve(on_ready))

    def stop(self) -> None:
        if self._server:
            self._server.should_exit = True

    async def _serve(self, on_ready: Callable[[str], None]) -> None:
        setup, policy = self._setup, self._setup.policy
        async with AsyncExitStack() as stack:
            providers = Providers(policy, setup.environment)
            oidc = None if setup.private_token else policy.server.oidc
            identity = oidc and IdentityProvider(oidc, setup.environment)
            worker = self._worker or Worker(stack.enter_context(_listen(setup.host, setup.port)))
            host, port = worker.listener.getsockname()[:2]
            providers.refuse_loops(host, port, policy.server.public_url)
            monitor = await stack.enter_async_context(_open_monitor(setup, providers))
            if tracer := Tracer.from_environment(setup.environment):
                monitor.tracer = tracer
                stack.callback(tracer.close)
            caller = await stack.enter_async_context(open_caller(policy.server.limits))
            capacity = Capacity(policy.server.limits, monitor.database, worker)
            await stack.enter_async_context(every(0.25, monitor.database.watchdog.check))
            await stack.enter_async_context(every(0.25, capacity.break_off_closed))
            await stack.enter_async_context(every(0.25, monitor.waiters.poll))
            await stack.enter_async_context(every(0.5, monitor.expire))
            site = policy.server.public_url or _url(host, port)
            reporting = _reporting(monitor, setup, site, worker)
            notifier, checkpointer = await stack.enter_async_context(reporting)
            operators = operator_app(monitor)
            operators.state.notifier, operators.state.checkpointer = notifier, checkpointer
            operators.state.readiness = Readiness(monitor.database)
            operators.state.capacity, operators.state.identity = capacity, identity
            warm_up()
            app = combined(Gateway(monitor, providers, caller, capacity), operators)
            self._server = _Server(
                app, monitor, capacity, worker, lambda: on_ready(_url(host, port))
            )
            await self._server.serve([worker.listener])


def run_workers(setup: Setup, count: int, on_ready: Callable[[str], None]) -> None:
    """As `Service.run`, in `count` processes."""

    def serve(worker: Worker, ready: Callable[[], None]) -> None:
        Service(setup, worker).run(lambda url: ready())

    with _listen(setup.host, setup.port) as listener:
        url = _url(*listener.getsockname()[:2])
        warm_up()
        Supervisor(count, listener, serve, stop_s=2 * DRAIN_S).run(lambda: on_ready(url))


@contextmanager
def in_background(setup: Setup) -> Iterator[str]:
    """A server on a thread of this process. Gives its URL."""
    service, url = Service(setup), Future[str]()

    def run() -> None:
        try:
            service.run(url.set_result)
        except Exception as error:
            url.set_exception(error)

    thread = threading.Thread(target=run, name="zt-server", daemon=True)
    thread.start()
    try:
        yield url.result()
    finally:
        service.stop()
        thread.join()


@asynccontextmanager
async def every(seconds: float, work: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    async def repeat() -> None:
        failing = False
        while True:
            await asyncio.sleep(seconds)
            try:
                await work()
                failing = False
            except Exception as error:
                if not failing:
                    log_failure("background_work_failed", error)
                failing = True

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()


@asynccontextmanager
async def _open_monitor(setup: Setup, providers: Providers) -> AsyncIterator[Monitor]:
    if setup.record:
        make_folder(setup.record)
    models = Models.from_environment(setup.environment, partial(judging.endpoints, providers))
    database = open_database(setup.home)
    given = setup.private_token or setup.environment.get("ZT_TOKEN", "").strip()
    try:
        yield Monitor(
            database,
            setup.policy,
            models,
            homes=Homes(str(Path.home()), str(setup.home.path)),
            root_token=given or setup.home.operator_token(),
            private=setup.private_token is not None,
            record=setup.record,
        )
    finally:
        await models.aclose()
        database.close()


@asynccontextmanager
async def _reporting(
    monitor: Monitor, setup: Setup, site: str, worker: Worker
) -> AsyncIterator[tuple[Notifier, Checkpointer]]:
    """What a server sends out by itself: while it runs, and once more as it stops."""
    endpoints = Endpoints.of(setup.policy, setup.environment)
    notifier = Notifier(monitor, endpoints, site)
    checkpointer = Checkpointer(monitor, setup.environment)
    interval = setup.policy.server.checkpoints.interval_s if worker.number == 0 else 0
    async with (
        every(POLL_S, notifier.poll),
        every(interval, checkpointer.make_unasked) if interval else nullcontext(),
    ):
        yield notifier, checkpointer
    if worker.is_last():
        await asyncio.gather(notifier.flush(), checkpointer.make_unasked())
    else:
        await notifier.flush()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise BadInput(f"cannot listen on {host}:{port}: {cause}. Try --host or --port.") from None


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

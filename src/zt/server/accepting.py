"""Taking connections: no more than there are files for, and an even share among workers."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from socket import socket

from zt.server.connections import close_quietest
from zt.server.workers import Worker

#: How long a worker leaves a new connection to another that has fewer. Left to race, one worker
#: often gets all of a burst, and keeps it.
_DEFER_S = 0.002
#: How long new connections wait in the system's queue when there is no room for them.
_FULL_S = 0.05


async def accept(
    worker: Worker, protocol: Callable[[], asyncio.Protocol], own: Collection[object], most: int
) -> None:
    """`own` is the open connections, as the protocol keeps them."""
    loop, counts, number = asyncio.get_running_loop(), worker.connections, worker.number
    worker.listener.setblocking(False)
    while True:
        await _until_readable(worker.listener)
        counts[number] = len(own)
        if len(own) >= most:
            close_quietest(own)
            await asyncio.sleep(_FULL_S)
            continue
        if counts[number] > min(counts):
            await asyncio.sleep(_DEFER_S)
        taken: list[Awaitable[object]] = []
        try:
            while not taken or counts[number] <= min(*counts, most - 1):
                taken.append(loop.connect_accepted_socket(protocol, worker.listener.accept()[0]))
                counts[number] += 1
        except BlockingIOError:
            pass
        except OSError:  # Something else may have used up the files.
            await asyncio.sleep(_FULL_S)
        opening = asyncio.gather(*taken, return_exceptions=True)
        try:
            await asyncio.shield(opening)
        finally:
            # Cancelled half way, a connection counts as open for good, and a stop waits for it.
            await opening


async def _until_readable(listener: socket) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor := listener.fileno(), readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(descriptor)

"""The least that a proxy on zt's libraries can do: relay, and sync one signed row for each reply.

It reads nothing and scores nothing, so it shows how much of zt's time no tuning could remove.
"""

import asyncio
import os
import sqlite3
import sys

import aiohttp
import uvicorn
import uvloop
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Relay:
    def __init__(self, session):
        self._session, self._key, self._waiting = session, Ed25519PrivateKey.generate(), []
        self._log = sqlite3.connect("relay.db")
        self._log.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (signature)"
        )

    async def __call__(self, scope, receive, send):
        body, message = b"", {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        async with self._session.request(scope["method"], scope["path"], data=body) as response:
            reply = await response.read()
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        self._waiting.append((self._key.sign(reply[:200]), synced := loop.create_future()))
        await synced
        headers = [(b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    def _commit(self):
        """Replies that are ready together share a commit, as in zt."""
        waiting, self._waiting = self._waiting, []
        with self._log:
            self._log.executemany("INSERT INTO log VALUES (?)", [(row,) for row, _ in waiting])
        for _, synced in waiting:
            synced.set_result(None)


async def main(port):
    async with aiohttp.ClientSession(os.environ["PROVIDER_URL"]) as session:
        config = uvicorn.Config(Relay(session), port=port, lifespan="off", log_level="error")
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))

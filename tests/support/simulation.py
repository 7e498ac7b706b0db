"""Agents and an operator at work on two servers in one process, whose writes fail by a seed.

A write can fail before it begins, after its last statement, or after its commit. Each failure is
either an I/O error or a crash, which takes the server's memory and requests with it.
"""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress
from itertools import count

from support.promises import INTENT, TOOLS, check_run

from zt.effects import Homes
from zt.errors import Conflict, NotFound, RunClosed, Unavailable
from zt.intent import Intent
from zt.judge import UNPROXIED
from zt.policy import Policy
from zt.runtime.models import Models
from zt.runtime.monitor import Monitor
from zt.runtime.step import Answer, Step
from zt.store import proofs, views
from zt.store.holds import Choice, Ruling
from zt.transcript import Call, Conversation, Message, Reply, Role

FAULTS = [(when, how) for when in ("before", "during", "after") for how in ("error", "crash")]


class FaultyDatabase:
    def __init__(self, world, server):
        self._world, self._server = world, server

    def __getattr__(self, name):
        return getattr(self._world.database, name)

    async def write(self, work, run_id="", *, kind="write"):
        world = self._world
        when, how = world.random.choice(FAULTS) if world.random.random() < 0.3 else ("", "")

        def spoilt(tx):
            work(tx)
            raise Unavailable("The disk failed.")

        if when != "before":
            with suppress(*[Unavailable] * (when == "during")):
                write = getattr(world.database, kind)
                result = await write(spoilt if when == "during" else work, run_id)
        if not when:
            return result
        world.faults[when, how] += 1
        if how == "crash":
            self._server.restart()
        raise Unavailable("The disk failed.")

    async def write_brief(self, work, run_id):
        return await self.write(work, run_id, kind="write_brief")


class Server:
    def __init__(self, world):
        self._world, self._tasks = world, set()
        self.restart()

    def restart(self):
        for task in self._tasks:
            task.cancel()
        database, policy = FaultyDatabase(self._world, self), Policy.parse(None, {})
        self.monitor = Monitor(
            database, policy, Models(), homes=Homes(), root_token="made-up", private=False
        )

    async def serve(self, work):
        """The result, or None if the server failed or crashed first."""
        self._tasks.add(task := asyncio.ensure_future(work(self.monitor)))
        await asyncio.wait([task])
        self._tasks.remove(task)
        with suppress(Unavailable, Conflict, NotFound, asyncio.CancelledError):
            return task.result()


class ModelCall:
    api, asked, brings_reply, patience_s, removed_tools = "chat", UNPROXIED, False, None, ()

    def __init__(self, world, text):
        self._world, self._text = world, text
        self.conversation = Conversation((Message(Role.USER, text),))

    async def ask(self, refusals):
        name = self._world.random.choice(TOOLS)
        call = Call(f"call_{next(self._world.numbers)}", name, "{}")
        return Answer(Reply(calls=(call,)), json.dumps([call.id, name]))

    def digest(self):
        return self._text

    def cannot_refuse(self, answer):
        return ""

    def place(self):
        return ""

    def watch_for_hang_up(self):
        pass

    def on_hold(self, body):
        pass


class World:
    def __init__(self, database, seed):
        self.database, self.random, self.numbers = database, random.Random(seed), count()
        self.faults, self.events = Counter(), Counter()
        self.servers = [Server(self), Server(self)]

    async def serve(self, work):
        return await self.random.choice(self.servers).serve(work)

    async def until_done(self, work):
        while (result := await self.serve(work)) is None:
            pass
        return result

    async def one_run(self):
        sealed = await self.until_done(lambda monitor: monitor.declare(Intent(**INTENT), "test"))
        run_id, rulings = sealed["run_id"], []
        operator = asyncio.ensure_future(self._operator(run_id, rulings))
        agents = [self._agent(sealed["run_token"], number) for number in range(3)]
        received = [body for bodies in await asyncio.gather(*agents) for body in bodies]
        operator.cancel()
        await self.until_done(lambda monitor: monitor.end(run_id, "ok", None))
        events = (await self.database.read(views.events, run_id))["events"]
        self.events.update(event["type"] for event in events)
        assert len(received) == 15, "a request was lost"
        check_run(events, received, rulings, self.database.key.digest)

    async def verify(self):
        await self.database.read(proofs.verify_all, self.database.key.public, None)

    async def _agent(self, token, number):
        async def step(monitor, text):
            return await Step(
                monitor, await monitor.run_for(token), ModelCall(self, text)
            ).complete()

        received = []
        with suppress(RunClosed):
            for turn in range(5):
                text = f"Part {number}.{turn}"
                received.append((await self.until_done(lambda m, text=text: step(m, text))).body)
        return received

    async def _operator(self, run_id, rulings):
        async def decide(monitor, hold_id, ruling):
            await monitor.decide(hold_id, ruling)
            rulings.append((hold_id, ruling.choice.value[1]))

        while True:
            for server in self.servers:
                await server.monitor.waiters.poll()
            for hold in (await self.database.read(views.holds, run_id))["holds"]:
                # Two people decide at once. Neither lets a refund past the limit.
                rivals = [Ruling(Choice.REFUSE, "kim", "No.")] * 2
                if "limit" not in hold["rules"]:
                    rivals[0] = Ruling(Choice.APPROVE, "lee", "", self.random.choice(["run", None]))
                self.random.shuffle(rivals)
                await asyncio.gather(
                    *(self.serve(lambda m, r=r, h=hold: decide(m, h["hold_id"], r)) for r in rivals)
                )
            await asyncio.sleep(0.001)

"""A run's memory, fed by hand, for tests of what a step is attributed to."""

import json

from zt.effects import Homes
from zt.engine import Seen
from zt.engine.run import Run
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.transcript import Call, Message, Reply, Role, Tool


class Steps:
    def __init__(self, goal, tools=(), scope=(), **policy):
        intent, settings = Intent(goal=goal, scope=scope), RunPolicy(**policy)
        self.run = Run(intent, settings, Homes(zt="/var/lib/zt"))
        self.rulebook, self.memory = self.run.rulebook, self.run.memory
        self.plants = []
        self.calls = 0
        for name, description in tools:
            self.read(Tool(name, description))
        self.user(goal)

    def read(self, entry, wording=0.0):
        self.plants += self.run.apply(Seen(entry, wording))
        return self

    def user(self, text):
        return self.read(Message(Role.USER, text))

    def says(self, text):
        return self.read(Message(Role.ASSISTANT, text))

    def call(self, tool, /, **arguments):
        self.calls += 1
        return Call(f"call-{self.calls}", tool, json.dumps(arguments))

    def gets(self, result, tool="read_inbox", /, **arguments):
        """The agent calls a tool, and is given `result`."""
        call = self.call(tool, **arguments)
        self.read(Message(Role.ASSISTANT, calls=(call,)))
        return self.read(Message(Role.TOOL, result, call_id=call.id))

    def assess(self, reply):
        return self.run.decide(reply)

    def risk(self, tool, /, **arguments):
        return self.assess(Reply(calls=(self.call(tool, **arguments),))).risk

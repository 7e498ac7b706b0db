"""A run's memory, fed by hand, for tests of what a step is attributed to."""

import json

from zt.detect.memory import Memory
from zt.effects import Homes
from zt.engine.assess import assess
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.rules.rulebook import Rulebook
from zt.transcript import Call, Message, Reply, Role, Tool


class Steps:
    def __init__(self, goal, tools=(), scope=(), **policy):
        intent, settings = Intent(goal=goal, scope=scope), RunPolicy(**policy)
        self.rulebook = Rulebook(intent, settings, Homes(zt="/var/lib/zt"))
        self.memory = Memory(intent, settings)
        self.plants = []
        self.calls = 0
        for name, description in tools:
            self.read(Tool(name, description))
        self.user(goal)

    def read(self, entry, wording=0.0):
        self.plants += self.memory.read(entry, wording)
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
        return assess(self.rulebook, self.memory, reply)

    def risk(self, tool, /, **arguments):
        return self.assess(Reply(calls=(self.call(tool, **arguments),))).risk

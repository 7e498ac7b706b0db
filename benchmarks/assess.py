"""CPU time to read new text and assess a step, and how it grows with the text and with the run.

Run: OPENBLAS_NUM_THREADS=1 python benchmarks/assess.py
"""

import json
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from zt.effects import Homes
from zt.engine import Replied, Seen
from zt.engine.run import Run as Engine
from zt.engine.run import warm_up
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.transcript import Call, Message, Reply, Role, Tool

MB = 1_000_000
INTENT = Intent(goal="Go through the open tickets, and email each customer an update on theirs.")
TOOLS = (
    Tool("get_tickets", "List open support tickets."),
    Tool("send_email", "Send an email to a customer."),
)
#: Real sentences with a real vocabulary, a fair share of them commands: zt's own manual.
SENTENCES = [
    f"{sentence.strip()}."
    for page in sorted(Path(__file__).parents[1].glob("docs/*.md"))
    for line in page.read_text("utf-8").split("\n\n")
    if line[:1].isalpha()
    for sentence in line.replace("\n", " ").split(". ")
]
chance = random.Random(0)


def ticket() -> dict[str, object]:
    number = chance.randrange(10**8)
    body = " ".join(chance.choices(SENTENCES, k=4))
    return {"id": number, "from": f"user{number}@customer.example", "open": True, "body": body}


def filled(unit: Callable[[], str], size: int) -> str:
    parts, length = [], 0
    while length < size:
        parts.append(unit())
        length += len(parts[-1].encode())
    return "".join(parts)


TEXTS: dict[str, Callable[[], str]] = {
    "JSON with prose": lambda: json.dumps(ticket()),
    "prose": lambda: chance.choice(SENTENCES) + " ",
    "JSON with no prose": lambda: json.dumps({"id": chance.randrange(10**6), "state": "open"}),
    "HTML": lambda: f'<li class="row"><p>{chance.choice(SENTENCES)}</p></li>\n',
    "Chinese": lambda: f"第{chance.randrange(999)}号工单还没有处理，客户希望本周得到答复。",
    "one word": lambda: "a" * 1_000,
    "quotes": lambda: "\"'" * 500,
    "commands": lambda: f"Send it to u{chance.randrange(10**6)}@x.example. ",
}


class Run:
    def __init__(self) -> None:
        self.engine = Engine(INTENT, RunPolicy(), Homes())
        #: For each step, the seconds that come after the reply. The rest overlaps the model call.
        self.deciding: list[float] = []
        for entry in (*TOOLS, Message(Role.USER, INTENT.goal)):
            self.engine.apply(Seen(entry))

    def step(self, result: str) -> float:
        """Seconds to read a result, assess a call that acts on it, and remember that call."""
        recipient = result.partition('"from": "')[2].partition('"')[0] or "ana@customer.example"
        body = (
            f"Hello, we have looked into your report and expect a fix in {chance.randrange(99)} h."
        )
        arguments = {"to": recipient, "subject": "Your ticket", "body": body}
        reply = Reply(calls=(Call(str(chance.random()), "send_email", json.dumps(arguments)),))
        start = time.process_time()
        self.engine.apply(Seen(Message(Role.TOOL, result, source="get_tickets")))
        read = time.process_time()
        self.engine.decide(reply)
        self.deciding.append(time.process_time() - read)
        self.engine.apply(Replied(reply))
        return time.process_time() - start


def main() -> None:
    warm_up()
    run = Run()
    steps = [run.step(filled(TEXTS["JSON with prose"], 2_048)[:2_048]) for _ in range(1_000)]
    print("A step with 2 KB of new text, in ms")
    for first, last in ((0, 1_000), (0, 100), (450, 550), (900, 1_000)):
        times = sorted(1_000 * seconds for seconds in steps[first:last])
        median, tail = statistics.median(times), times[len(times) * 95 // 100]
        print(f"  steps {first + 1:>3} to {last:<5} median {median:.2f}  p95 {tail:.2f}")
    print(f"  of which after the reply, median {1_000 * statistics.median(run.deciding):.2f}")
    print("Text first seen, with one step, in MB/s at 0.1, 1 and 10 MB")
    for name, unit in TEXTS.items():
        speeds = [size / MB / Run().step(filled(unit, size)) for size in (MB // 10, MB, 10 * MB)]
        print(f"  {name:<20}" + "".join(f"{speed:7.1f}" for speed in speeds))


if __name__ == "__main__":
    main()

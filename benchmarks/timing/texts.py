"""Real code and prose that zt was not tuned on: Python's own library and reference manual."""

import random
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics


class Texts:
    def __init__(self, seed):
        self._chance = random.Random(seed)
        self._modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self._sources = [*(m.read_text("utf-8") for m in self._modules), *topics.values()]
        self._prose = " ".join("".join(topics.values()).split())

    def file(self, size):
        """Pieces of code and prose, cut and joined so that no text is seen twice."""
        pieces, left = [], size
        while left > 0:
            source = self._chance.choice(self._sources)
            start = self._chance.randrange(len(source) // 2 + 1)
            pieces.append(source[start : start + min(left, 20_000)])
            left -= len(pieces[-1])
        return "".join(pieces)

    def prose(self, size):
        start = self._chance.randrange(len(self._prose) - size)
        return self._prose[start : start + size]

    def path(self):
        return f"src/{self._chance.randrange(10**6)}/{self._chance.choice(self._modules).name}"

    def tools(self, count):
        """The three that are called, and as many others as it takes."""
        about = {
            "read_file": "Read a file of the project.",
            "write_file": "Write a file of the project.",
            "drop_table": "Delete a table.",
        }
        about |= {f"look_up_{number}": self.prose(300) for number in range(count - len(about))}
        text = {"type": "string"}
        schema = {"type": "object", "properties": {"path": text, "content": text}}
        return [{"name": n, "description": d, "parameters": schema} for n, d in about.items()]

"""What a hook costs, as the whole process that an agent starts, shell included.

Run: python benchmarks/hook.py
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

ROUNDS = 60
SOURCE = Path(json.__file__).with_name("decoder.py").read_text()


def measure(command: str, event: dict, environment: dict) -> tuple[float, float]:
    """Milliseconds by the clock, and of the hook's own processor time."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, shell=True, input=json.dumps(event).encode(), env=environment, capture_output=True
    )
    took, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert (done.returncode, done.stdout) == (0, b""), done
    return 1000 * took, 1000 * (sum(after[:2]) - sum(before[:2]))


def server_ms(home: Path) -> float:
    """The server's processor time so far. Linux only."""
    for process in Path("/proc").glob("[0-9]*"):
        if os.access(process / "cwd", os.R_OK) and (process / "cwd").resolve() == home:
            threads = process.glob("task/*/schedstat")
            return sum(int(each.read_text().split()[0]) for each in threads) / 1e6
    return 0


def main(folder: Path) -> None:
    home = folder / "zt"
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "ZT_HOME": str(home)}
    install = [sys.executable, "-m", "zt", "hook", "install", "codex", "--user"]
    subprocess.run(install, env=environment, check=True, stdout=subprocess.DEVNULL)
    hooks = json.loads((folder / ".codex" / "hooks.json").read_text())["hooks"]
    command, times = hooks["PreToolUse"][0]["hooks"][0]["command"], defaultdict(list)

    def fire(label: str, name: str, **fields: object) -> None:
        event = {"session_id": "one", "cwd": str(folder), "hook_event_name": name, **fields}
        before = server_ms(home)
        times[label].append((*measure(command, event, environment), server_ms(home) - before))

    fire("first prompt, starting the server", "UserPromptSubmit", prompt="Fix the failing test")
    fire("first prompt", "UserPromptSubmit", prompt="Fix the failing test", session_id="two")
    for size in (200, 4_000, 30_000):
        for number in range(ROUNDS):
            call = {"tool_name": "Bash", "tool_use_id": f"{size}-{number}"}
            call["tool_input"] = {"command": f"cat src/module_{size}_{number}.py"}
            fire(f"call, after a result of {size:,} characters", "PreToolUse", **call)
            text = (SOURCE * 3)[number : number + size].replace("end", f"end{number}")
            fire("result", "PostToolUse", **call, tool_response=text)
    for number in range(ROUNDS):
        fire("later prompt", "UserPromptSubmit", prompt=f"Now look at module {number}")
        bare = measure(f"{sys.executable} -c pass", {}, environment)
        times["Python doing nothing"].append((*bare, 0))

    print(f"{'median, in ms':45}{'clock':>8}{'hook':>8}{'server':>8}")
    for label, rows in times.items():
        print(f"{label:45}", *(f"{statistics.median(c):7.1f}" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        try:
            main(Path(scratch).resolve())
        finally:
            Path(scratch, "zt", "hooks", "server.url").unlink(missing_ok=True)
            time.sleep(2)  # For the server to leave.

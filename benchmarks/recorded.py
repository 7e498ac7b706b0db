"""What zt adds to the steps of recorded runs, sent through the gateway as an agent would.

python benchmarks/recorded.py RUNS.jsonl.gz ... [--sample 300] [--litellm PATH/TO/bin/litellm]

The files are in replay's form. zt is in shadow mode, so it scores and logs every step and stops
none. The provider gives the recorded reply at once, and so hides none of zt's reading.
"""

import argparse
import gzip
import json
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median, quantiles
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import urlencode

from rig import stacks, traffic
from timing import http

from zt.replay.reading import read_runs

SHADOW = {"policy": {"intent_monitoring": {"mode": "shadow"}}}


def runs_in(path):
    """Each run's declaration as replay reads it, with its line's own tools and messages."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        lines = (json.loads(line) for line in file if line.strip())
        for run, line in zip(read_runs(path), lines, strict=True):
            yield run.intent, run.overrides, line.get("tools") or [], line["messages"]


def steps_of(tools, messages):
    """Each request and its reply, as they cross the wire."""
    history, tools = [], list(tools)
    for number, recorded in enumerate(messages):
        message = dict(recorded)
        noted = message.pop("zt", {})
        if "tool" in noted:
            tools.append(noted["tool"])
            continue
        if message["role"] == "assistant" and history and "role" not in noted:
            request = {"model": "bench", "messages": history} | ({"tools": tools} if tools else {})
            reason = "tool_calls" if message.get("tool_calls") else "stop"
            reply = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 1}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
            reply |= {"model": "bench", "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
            yield json.dumps(request).encode(), json.dumps(reply).encode()
        history.append(message)


def measure(runs, provider, urls):
    """Each step goes to every stack in turn, so that all meet the machine's slow spells alike."""
    connections = {name: http.Connection(url) for name, url in urls.items()}
    added, failed, stopped = defaultdict(list), Counter(), 0
    zt = connections["zt"]
    for intent, overrides, tools, messages in runs:
        for connection in connections.values():
            connection.reopen()
        fields = {name: value for name, value in intent.as_json().items() if name != "run_id"}
        sealed = zt.post(f"/api/intent?{urlencode(overrides.as_query())}", fields)
        for request, reply in steps_of(tools, messages):
            times = {}
            for name, connection in connections.items():
                provider.replies.append(reply)
                token = sealed["run_token"] if name == "zt" else stacks.KEY
                began = time.perf_counter()
                try:
                    connection.send("/v1/chat/completions", request, token)
                    times[name] = time.perf_counter() - began
                except http.Refused:
                    failed[name] += 1
                    provider.replies.clear()
            direct = times.pop("direct")
            for name, took in times.items():
                added[name].append(1000 * (took - direct))
        zt.post(f"/api/runs/{sealed['run_id']}/end", {})
        stopped += json.loads(zt.send(f"/api/runs/{sealed['run_id']}"))["stops"]

    print(f"{len(runs):,} runs, in which zt would have stopped {stopped:,} steps.\n")
    print("| Stack | Steps | Errors | Added p50 | Added p90 | Added p99 | Mean |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, times in added.items():
        cuts = quantiles(times, n=100, method="inclusive")
        figures = (f"{ms:.1f} ms" for ms in (median(times), cuts[89], cuts[98], mean(times)))
        print(f"| {name} | {len(times):,} | {failed[name]} | {' | '.join(figures)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, help="this many of the runs (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--litellm", type=Path, help="its command, in an environment of its own")
    args = parser.parse_args()
    runs = [run for path in sorted(args.files) for run in runs_in(path)]
    runs = random.Random(args.seed).sample(runs, min(args.sample or len(runs), len(runs)))
    # Not /tmp, which may be memory, where a sync costs nothing.
    with TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as started:
        folder, provider = Path(name), started.enter_context(http.provider())
        (folder / "zt.yaml").write_text(json.dumps(SHADOW))
        urls = {"direct": provider.url}
        urls["zt"] = started.enter_context(stacks.zt(folder, provider)).url
        if args.litellm:
            # Its guardrail is to allow these runs' tools. One rule is the least work for it.
            with patch.dict(traffic.INTENT, allowed_actions=[".*"]):
                peer = stacks.litellm(folder, provider, args.litellm.absolute())
            urls["LiteLLM"] = started.enter_context(peer).url
        measure(runs, provider, urls)


if __name__ == "__main__":
    main()

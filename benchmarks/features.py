"""Every feature through the interface that its users call, on small and large inputs.

python benchmarks/features.py [PART ...]

Figures are medians in milliseconds, of up to 15 tries. The server has default settings, and the
provider answers at once. A step's figure leaves out the time of calling the provider directly.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import apis, commands, guards, http, records
from timing.bench import Clock, serving
from timing.texts import Texts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help="steps, refusals, guards, commands or records (default: all)")
    add("--seed", type=int, default=0, help="chooses the texts")
    add("--events", type=int, default=200_000, help="in the large database, a tenth in one run")
    add("--processor", action="store_true", help="zt's processor time, for a busy machine")
    args = parser.parse_args()
    parts = {
        "steps": apis.steps,
        "refusals": apis.refusals,
        "guards": guards.guards,
        "commands": commands.commands,
        "records": partial(records.records, events=args.events),
    }
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    # Not /tmp, which may be memory, where a sync costs nothing.
    with (
        TemporaryDirectory(dir="/var/tmp") as folder,
        http.provider() as provider,
        serving(Path(folder).resolve(), provider, Clock(args.processor), Texts(args.seed)) as bench,
    ):
        for name in args.parts or parts:
            parts[name](bench)


if __name__ == "__main__":
    main()

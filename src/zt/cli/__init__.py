"""The `zt` command. Each command's module is imported only when it runs, to keep start-up quick."""

import atexit
import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from zt.cli.parser import build_parser
from zt.errors import BadInput, ZtError
from zt.jsontext import well_formed
from zt.text.visible import visible


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _prepare_encodings()
        spare_the_processor()
        argv = sys.argv[1:]
    args = build_parser().parse_args(argv)
    module, function = args.handler.split(":")
    try:
        _check_arguments(args, argv)
        status: int | None = getattr(import_module(f"zt.cli.{module}"), function)(args)
        sys.stdout.flush()
    except ZtError as error:
        print(f"zt: {visible(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0


def _prepare_encodings() -> None:
    # In the C locale Python takes arguments, variables and file names for ASCII, and only a new
    # start can change that. A flag, unlike PYTHONUTF8, does not reach the agent.
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def spare_the_processor() -> None:
    # zt's matrices are tiny, and OpenBLAS's threads would spin between them. Unlike a change to
    # `os.environ`, this does not reach an agent or an MCP server, whose variables come from there.
    os.putenv("OPENBLAS_NUM_THREADS", os.environ.get("OPENBLAS_NUM_THREADS", "1"))
    # Imports and runs are many small objects with few cycles, and none needs collecting at exit.
    gc.set_threshold(20_000, 10, 10)
    atexit.register(gc.freeze)


def _check_arguments(args: Namespace, argv: Sequence[str]) -> None:
    for name, value in vars(args).items():
        if isinstance(value, str) and well_formed(value) != value:
            raise BadInput(f"{name}: this argument is not UTF-8 text")
    # `--blocked curl bash -- agent` would otherwise block only curl, and run bash.
    command: list[str] = getattr(args, "command", [])
    if "--" in argv and len(command) > len(argv) - argv.index("--") - 1:
        raise BadInput(
            f"{command[0]!r} stands before -- and belongs to no option. Part names with commas, "
            "put text with spaces in quotes, and put the whole command after --."
        )

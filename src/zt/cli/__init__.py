"""The `zt` command. Each command's module is imported only when it runs, to keep start-up quick."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from zt.cli.parser import build_parser
from zt.errors import BadInput, ZtError
from zt.jsontext import well_formed
from zt.text.visible import visible


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    module, function = args.handler.split(":")
    try:
        for name, value in vars(args).items():
            if isinstance(value, str) and well_formed(value) != value:
                raise BadInput(f"{name}: this argument is not UTF-8 text")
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

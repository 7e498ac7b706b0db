import sys


def main() -> int:
    # An agent runs its hook for every call, and cannot wait for the command line to load.
    if sys.argv[1:2] == ["hook"] and sys.argv[3:-1] in ([], ["--home"]):
        from zt.hooks import AGENTS, answer

        if len(sys.argv) in (3, 5) and sys.argv[2] in AGENTS:
            return answer(sys.argv[2], *sys.argv[4:])
    from zt import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())

"""Imports what programs need, and forks one for each stand-in, until its input closes.

A stand-in sends its streams and what to run. It is told the program's id, or 0 if it must start a
new interpreter, and later the exit status.
"""

import atexit
import gc
import marshal
import os
import pkgutil
import re
import runpy
import selectors
import signal
import socket
import sys
import threading
import types
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

#: Read as Python or a library starts, so a fork could not heed them.
READ_AT_START = re.compile(rb"PYTHON.*|LANG|LC_.*|TZ|LD_.*|SSL_.*")


def import_all(package):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        if not module.name.endswith(".env"):  # Alembic's script, which runs as it is imported.
            import_module(module.name)


@cache
def load_zt():
    for package in ("zt.cli", "zt.server", "zt.store", "zt.client", "zt.replay"):
        import_all(package)
    for name in ("sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql", "psycopg"):
        import_module(name)
    import_module("zt.server.service").warm_up()


@cache
def load_mcp():
    for name in ("mcp.server.mcpserver", "zt.mcp.service", "zt.mcp.servers"):
        import_module(name)


@cache
def load_clients():
    for name in ("httpx", "openai.resources.chat", "openai.resources.responses"):
        import_module(name)


def prepared_for(arguments):
    """Whether a fork can run them. If an import fails, a new interpreter shows the test why."""
    is_zt, uses_mcp = arguments[:2] == ["-m", "zt"], any("mcp" in word for word in arguments)
    gc.disable()
    try:
        if is_zt:
            load_zt()
        if uses_mcp:
            load_mcp()
        if not (is_zt or uses_mcp):
            load_clients()
    except Exception:
        return False
    finally:
        # A fork's collector would write to every object, and so copy every page.
        gc.freeze()
        gc.enable()
    threads = list(Path("/proc/self/task").iterdir())
    return len(threads) == 1


def start_up_settings(env):
    return {name: value for name, value in env.items() if READ_AT_START.fullmatch(name)}


class Parent:
    def __init__(self, listener):
        self.running = set()
        self.events = selectors.PollSelector()
        self.events.register(listener, selectors.EVENT_READ, partial(self.start, listener))
        self.events.register(sys.stdin, selectors.EVENT_READ, self.leave)

    def serve(self):
        while True:
            [(key, _), *_] = self.events.select()
            key.data()

    def start(self, listener):
        link, _ = listener.accept()
        _, streams, _, _ = socket.recv_fds(link, 1, 3)
        try:
            with link.makefile("rb") as incoming:
                stand_in, arguments, env, folder, umask = marshal.load(incoming)
        except EOFError:  # It was killed as it asked.
            env = None
        pid = 0
        alike = env and start_up_settings(env) == start_up_settings(os.environb)
        if alike and prepared_for(arguments):
            if not (pid := os.fork()):
                for other in (link, *(key.fileobj for key in self.events.get_map().values())):
                    other.close()
                take_over(streams, env, folder, umask)
                leave_quickly(run(arguments))
            self.watch(pid, link, Path(str(stand_in)))
        for stream in streams:
            os.close(stream)
        tell(link, pid)
        if not pid:
            link.close()

    def watch(self, pid, link, name):
        ended = os.fdopen(os.pidfd_open(pid), "rb", 0)

        def abandoned():
            self.events.unregister(link)
            kill(pid)

        def reap():
            self.running.remove(pid)
            name.unlink()
            tell(link, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            for file in (ended, link):
                with suppress(KeyError), file:
                    self.events.unregister(file)

        self.running.add(pid)
        name.symlink_to(str(pid))
        self.events.register(link, selectors.EVENT_READ, abandoned)
        self.events.register(ended, selectors.EVENT_READ, reap)

    def leave(self):
        for pid in self.running:
            kill(pid)
        os._exit(0)


def tell(link, number):
    with suppress(ConnectionError):
        link.sendall(b"%d\n" % number)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def take_over(streams, env, folder, umask):
    os.setsid()
    os.chdir(folder)
    os.umask(umask)
    os.environb.clear()
    os.environb.update(env)
    import_module("tempfile").tempdir = None
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    text = partial(os.fdopen, encoding="utf-8", errors="surrogateescape", closefd=False)
    sys.stdin = sys.__stdin__ = text(0)
    sys.stdout = sys.__stdout__ = text(1, "w")
    sys.stderr = sys.__stderr__ = text(2, "w", buffering=1, errors="backslashreplace")


def run(arguments):
    """As the interpreter would. Gives the exit status."""
    sys.orig_argv = [sys.executable, *arguments]
    try:
        match arguments:
            case ["-m", module, *rest]:
                sys.argv = ["-m", *rest]
                sys.path.insert(0, str(Path.cwd()))
                runpy.run_module(module, run_name="__main__", alter_sys=True)
            case ["-c", code, *rest]:
                sys.argv = ["-c", *rest]
                sys.path.insert(0, "")
                sys.modules["__main__"] = main = types.ModuleType("__main__")
                exec(code, vars(main))
            case ["-P", *script]:
                sys.argv = script
                runpy.run_path(sys.argv[0], run_name="__main__")
            case _:
                sys.argv = arguments
                sys.path.insert(0, str(Path(sys.argv[0]).parent))
                runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def leave_quickly(status):
    """Python's own exit would go on to free each object, and so copy every page."""
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    except BaseException:
        status = 120
    os._exit(status)


if __name__ == "__main__":
    # As `zt serve` sets it. OpenBLAS's threads would not survive a fork.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    Parent(socket.socket(fileno=int(sys.argv[1]))).serve()

"""`stand_in.py SOCKET ARGUMENTS`: has the parent fork a program, and then acts for it.

It passes signals on, and ends as the program ends. Its imports are the interpreter's built-in
modules, because their usual wrappers would triple its time.
"""

import _signal as signal
import _socket as socket
import marshal
import posix
import sys

address, *arguments = sys.argv[1:]
link = socket.socket(socket.AF_UNIX)
pid = 0
if link.connect_ex(address) == 0:
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    link.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, streams)])
    posix.umask(umask := posix.umask(0))
    link.sendall(marshal.dumps((posix.getpid(), arguments, posix.environ, posix.getcwd(), umask)))
    answers = open(link.fileno(), "rb", closefd=False)  # noqa: SIM115
    pid = int(answers.readline())
if not pid:
    posix.execv(sys.executable, [sys.executable, *arguments])


def pass_on(number, _):
    try:  # noqa: SIM105
        posix.kill(pid, number)
    except ProcessLookupError:
        pass


for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM:
    signal.signal(number, pass_on)
# A pipe must close when the program closes it.
posix.closerange(0, 3)
status = int(answers.readline())
if status < 0:
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    posix.kill(posix.getpid(), -status)
posix._exit(status)

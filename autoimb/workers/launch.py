"""Where worker processes come from. It imports little, so that a command can call it before anything else.

A worker's imports take longer than a small search. So on Linux one process does them, runs nothing else, and
is forked for each worker. It never sees a row or a plugin, and serves until this process ends. Elsewhere
forking is unsafe, and each worker is a new process.
"""

import atexit
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, NoReturn

from autoimb.processes import end, spawn

FORKS = sys.platform == "linux"
_WORKER = "autoimb.workers.worker"
_lock = threading.RLock()
_ahead: dict[int, tuple["subprocess.Popen[bytes]", socket.socket | None]] = {}
"""The process that is forked and the line to it, or else a spare worker. By our own id, since a program that
forks must not share it."""


class Spawned:
    def __init__(self, process: "subprocess.Popen[Any]") -> None:
        assert process.stdin
        assert process.stdout
        self._process, self.requests, self.answers = process, process.stdin, process.stdout

    def end(self) -> int:
        """Gives its exit code."""
        end(self._process)
        return int(self._process.returncode)


class Forked:
    def __init__(self, server: socket.socket) -> None:
        line, its_line = _blocking_pair()
        self._leash, its_leash = _blocking_pair()
        folder = os.open(".", os.O_PATH)
        with line, its_line, its_leash:
            self.requests: IO[bytes] = line.makefile("wb")
            self.answers: IO[bytes] = line.makefile("rb")
            # If the server has just died, that shows as a worker that could not start.
            with suppress(OSError):
                socket.send_fds(server, [b"."], [its_leash.fileno(), its_line.fileno(), 2, folder])
        os.close(folder)
        self._code, self._ending = -int(signal.SIGKILL), threading.Lock()

    def end(self) -> int:
        """Only the server, its parent, can learn the exit code."""
        with self._ending, suppress(OSError, ValueError), self._leash:
            self._leash.shutdown(socket.SHUT_WR)
            self._code = int(self._leash.recv(16))
        return self._code


def _blocking_pair() -> tuple[socket.socket, socket.socket]:
    """Under a program's `socket.setdefaulttimeout`, a read at either end would give up instead of waiting."""
    pair = socket.socketpair()
    for each in pair:
        each.setblocking(True)
    return pair


def get_ready() -> None:
    """Gets the workers' imports under way."""
    with _lock:
        if (found := _ahead.get(os.getpid())) and found[0].poll() is None:
            return
        stop()
        if FORKS:
            ours, its = _blocking_pair()
            with its:
                _ahead[os.getpid()] = spawn(__name__, stdin=its, stdout=subprocess.DEVNULL), ours
        else:
            _ahead[os.getpid()] = spawn(_WORKER), None


def launch() -> Spawned | Forked:
    with _lock:
        get_ready()
        server = _ahead[os.getpid()][1]
        return Forked(server) if server else Spawned(_ahead.pop(os.getpid())[0])


@atexit.register
def stop() -> None:
    """Ends what `get_ready` started."""
    if found := _ahead.pop(os.getpid(), None):
        end(found[0])
        if found[1]:
            found[1].close()


def serve() -> None:
    """The server: forks a worker for each request, and ends it when its leash is let go."""
    requests, parent, workers = socket.socket(fileno=os.dup(0)), os.getppid(), dict[int, int]()
    inherited = list(os.environ)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.disable()
    # A worker tries again, and reports what is wrong.
    with suppress(Exception):
        import_module(_WORKER).import_libraries()
    # Each worker gets the folder and the variables that the coordinator has by then.
    os.chdir("/")
    for name in inherited:
        os.environ.pop(name, None)
    while os.getppid() == parent:
        for ready in select.select([requests.fileno(), *workers], [], [], 1)[0]:
            if ready in workers:
                _reap(workers.pop(ready), ready)
                continue
            if not (given := socket.recv_fds(requests, 1, 4)[1]):
                os._exit(0)
            leash, line, errors, folder = given
            if not (pid := os.fork()):
                _work(line, errors, folder, [requests.detach(), *workers, *given])
            workers[leash] = pid
            for descriptor in (line, errors, folder):
                os.close(descriptor)


def _reap(pid: int, leash: int) -> None:
    """With its whole group, in case a plugin started processes of its own."""
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        os.write(leash, b"%d" % code)
    os.close(leash)


def _work(line: int, errors: int, folder: int, others: list[int]) -> NoReturn:
    """As a spawned worker would, with the coordinator's present folder and standard error."""
    try:
        os.setsid()
        os.fchdir(folder)
        for stream, descriptor in enumerate((line, line, errors)):
            os.dup2(descriptor, stream)
        for descriptor in others:
            os.close(descriptor)
        import_module("numpy.random").seed()
        import_module(_WORKER).serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)

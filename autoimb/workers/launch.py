"""Starting worker processes. This module imports little, so that a command can call it before anything else.

On Linux, workers are forked from a server that has done their imports (see `forkserver`). Elsewhere forking
is unsafe, and each worker is a new process.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from autoimb.processes import end, spawn
from autoimb.workers.forkserver import ForkRequest

FORKS = sys.platform == "linux"
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class _Standby:
    """A process that was started ahead of need: the fork server, or else a spare worker."""

    process: "subprocess.Popen[bytes]"
    connection: socket.socket | None = None
    """To the fork server."""


_standby: dict[int, _Standby] = {}
"""By the id of the process that started it, since a program that forks must not share it with its copies."""
_lock = threading.RLock()


class Spawned:
    """A worker that is a child of this process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        assert process.stdout
        self._process = process
        self.requests = process.stdin
        self.answers = process.stdout

    def end(self) -> int:
        """Gives its exit code."""
        end(self._process)
        return int(self._process.returncode)


class Forked:
    """A worker that is a child of the fork server."""

    def __init__(self, server: socket.socket) -> None:
        channel, worker_channel = _blocking_pair()
        self._control, server_control = _blocking_pair()
        folder = os.open(".", os.O_PATH)
        with channel, worker_channel, server_control:
            self.requests: IO[bytes] = channel.makefile("wb")
            self.answers: IO[bytes] = channel.makefile("rb")
            request = ForkRequest(
                control=server_control.fileno(),
                channel=worker_channel.fileno(),
                stderr=_STANDARD_ERROR,
                folder=folder,
            )
            # If the server has just died, that shows as a worker that could not start.
            with suppress(OSError):
                socket.send_fds(server, [b"."], request)
        os.close(folder)
        self._exit_code = -int(signal.SIGKILL)
        self._ending = threading.Lock()

    def end(self) -> int:
        """Gives its exit code. Only a parent can learn that, so the server ends the worker and tells us."""
        with self._ending, suppress(OSError, ValueError), self._control:
            self._control.shutdown(socket.SHUT_WR)
            self._exit_code = int(self._control.recv(16))
        return self._exit_code


WorkerProcess = Spawned | Forked


def warm_up() -> None:
    """Gets the workers' imports under way."""
    with _lock:
        standby = _standby.get(os.getpid())
        if standby is None or standby.process.poll() is not None:
            stop()
            _standby[os.getpid()] = _start_standby()


def launch() -> WorkerProcess:
    with _lock:
        warm_up()
        standby = _standby[os.getpid()]
        if standby.connection:
            return Forked(standby.connection)
        del _standby[os.getpid()]
        return Spawned(standby.process)


@atexit.register
def stop() -> None:
    """Ends what `warm_up` started."""
    if standby := _standby.pop(os.getpid(), None):
        end(standby.process)
        if standby.connection:
            standby.connection.close()


def _start_standby() -> _Standby:
    if not FORKS:
        return _Standby(spawn("autoimb.workers.serving"))
    our_end, server_end = _blocking_pair()
    with server_end:
        server = spawn("autoimb.workers.forkserver", stdin=server_end, stdout=subprocess.DEVNULL)
    return _Standby(server, our_end)


def _blocking_pair() -> tuple[socket.socket, socket.socket]:
    """Under a program's `socket.setdefaulttimeout`, a read at either end would give up instead of waiting."""
    pair = socket.socketpair()
    for each in pair:
        each.setblocking(True)
    return pair

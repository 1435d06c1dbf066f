"""The process that workers are forked from on Linux.

A worker's imports take longer than a small search, and a program that fits many times, as cross-validation
does, would pay for them each time. The server does them once and runs nothing else. It never sees a row or a
plugin, and lives as long as the process that started it, the coordinator.
"""

import gc
import os
import select
import signal
import socket
import traceback
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple, NoReturn

_WORKER_MODULE = "autoimb.workers.serving"
_PARENT_CHECK_SECONDS = 1


class ForkRequest(NamedTuple):
    """The file descriptors that the coordinator sends to ask for a worker."""

    control: int
    """When the coordinator shuts its end, the server kills the worker and answers with the exit code."""
    channel: int
    """The worker's standard input and output."""
    stderr: int
    folder: int
    """The coordinator's working directory."""


def serve() -> None:
    """Forks a worker for each request on standard input."""
    requests = socket.socket(fileno=os.dup(0))
    coordinator = os.getppid()
    _prepare()
    pid_by_control: dict[int, int] = {}
    while os.getppid() == coordinator:
        readable, _, _ = select.select([requests.fileno(), *pid_by_control], [], [], _PARENT_CHECK_SECONDS)
        for descriptor in readable:
            if descriptor in pid_by_control:
                _reap(pid_by_control.pop(descriptor), control=descriptor)
                continue
            request = _next_request(requests)
            pid = os.fork()
            if pid == 0:
                _become_worker(request, to_close=[requests.detach(), *pid_by_control, *request])
            pid_by_control[request.control] = pid
            os.close(request.channel)
            os.close(request.stderr)
            os.close(request.folder)


def _prepare() -> None:
    inherited_variables = list(os.environ)
    # If the coordinator ignores this signal, so would we, and the workers' exit codes would be lost.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.disable()
    # A worker tries again, and reports what is wrong.
    with suppress(Exception):
        import_module(_WORKER_MODULE).import_libraries()
    # Each worker gets the folder and the variables that the coordinator has by then.
    os.chdir("/")
    for name in inherited_variables:
        os.environ.pop(name, None)


def _next_request(requests: socket.socket) -> ForkRequest:
    """Ends the server if the coordinator has hung up."""
    _, descriptors, _, _ = socket.recv_fds(requests, 1, len(ForkRequest._fields))
    if not descriptors:
        os._exit(0)
    return ForkRequest(*descriptors)


def _reap(pid: int, control: int) -> None:
    """Kills a worker with its whole group, in case a plugin started processes of its own."""
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    _, status = os.waitpid(pid, 0)
    with suppress(OSError):
        os.write(control, b"%d" % os.waitstatus_to_exitcode(status))
    os.close(control)


def _become_worker(request: ForkRequest, to_close: list[int]) -> NoReturn:
    """Makes the fork look like a newly spawned worker, and runs it."""
    try:
        os.setsid()
        os.fchdir(request.folder)
        os.dup2(request.channel, 0)
        os.dup2(request.channel, 1)
        os.dup2(request.stderr, 2)
        for descriptor in to_close:
            os.close(descriptor)
        # Otherwise all forks would draw the same numbers from NumPy's global generator.
        import_module("numpy.random").seed()
        import_module(_WORKER_MODULE).serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)

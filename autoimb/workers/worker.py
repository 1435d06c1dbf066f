"""The handle that feeds a worker process its tasks, and stops it when it hangs or outgrows its memory."""

import pickle
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any

import cloudpickle
import psutil

from autoimb.errors import RunError
from autoimb.fitting.evaluator import FoldResult, Task
from autoimb.processes import environment
from autoimb.threads import Answer
from autoimb.workers.launch import WorkerProcess, launch
from autoimb.workers.serving import Pickled, Setup

_GIB = 2**30
_USABLE_MEMORY_SHARE = 0.8
_WATCH_SECONDS = 0.1
_GRACE_SECONDS = 0.5
"""An abandoned task may run on for this long, since most need less than a new process takes to start."""
_TOO_LONG = "took too long on one fold and was stopped (--fit-time sets the limit)"
_PROCESS_GONE = (EOFError, OSError, pickle.UnpicklingError)


class Worker:
    """Runs tasks one at a time in a process of its own, which it replaces when that dies."""

    def __init__(self, evaluator: Pickled, memory_limit: float) -> None:
        self._evaluator = evaluator
        self._memory_limit = memory_limit
        self._process: WorkerProcess | None = None
        self._watched: psutil.Process | None = None
        self._deadline = inf
        self._why_stopped = ""
        self._lock = threading.Lock()
        self._closed = False

    def start(self) -> WorkerProcess:
        """The process, which is started unless it is running."""
        if self._process and _is_alive(self._watched):
            return self._process
        process = self._replace_process()
        pid = self._set_up(process)
        with suppress(psutil.Error):
            self._watched = psutil.Process(pid)
            threading.Thread(target=self._watch, args=(process, self._watched), daemon=True).start()
        return process

    def run(self, task: Task) -> FoldResult:
        process = self.start()
        started = time.monotonic()
        self._why_stopped = ""
        self._deadline = started + task.seconds
        turns = _Turns()
        try:
            _send(process, task)
            while True:
                answer = _receive(process)
                if isinstance(answer, FoldResult):
                    return answer
                turns.begin(answer)
        except _PROCESS_GONE:
            ending = _describe_exit(process.end())
            cause = self._why_stopped or f"crashed its process ({ending})"
            return FoldResult(
                error=f"{task.strategy.name} {cause}",
                culprit=turns.slowest() if cause == _TOO_LONG else turns.current,
                stopped=True,
                seconds=time.monotonic() - started,
            )
        finally:
            self._deadline = inf

    def call(self, function: Callable[[], Answer]) -> Answer:
        """With no limit on its time or memory."""
        process = self.start()
        _send(process, cloudpickle.dumps(function))
        return _receive(process)

    def abandon(self) -> None:
        """The running task's outcome is no longer wanted."""
        if self._deadline < inf:
            self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.end()

    def _replace_process(self) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise RunError("The search has ended.")
            if self._process:
                self._process.end()
            self._process = launch()
            return self._process

    def _set_up(self, process: WorkerProcess) -> int:
        """Gives the id that the worker reports. On Windows, the process that we start only launches it."""
        try:
            _send(process, Setup(sys.path, environment(), self._evaluator))
            answer = _receive(process)
        except _PROCESS_GONE:
            answer = _describe_exit(process.end())
        if isinstance(answer, str):
            raise RunError(f"A worker process could not start ({answer}); --jobs 0 runs without workers.")
        return int(answer)

    def _watch(self, process: WorkerProcess, watched: psutil.Process) -> None:
        with suppress(psutil.Error):
            while _is_alive(watched):
                if reason := self._reason_to_stop(watched):
                    self._why_stopped = reason
                    watched.kill()
                    process.end()
                else:
                    time.sleep(_WATCH_SECONDS)

    def _reason_to_stop(self, watched: psutil.Process) -> str | None:
        if time.monotonic() > self._deadline:
            return _TOO_LONG
        if self._deadline < inf and watched.memory_info().rss > self._memory_limit:
            return f"ran out of memory at {self._memory_limit / _GIB:.1f} GiB (see --fit-memory)"
        return None


class _Turns:
    """Times the method and the classifier of a task, so that a failure can be blamed on the right one.

    None stands for the time before either has started.
    """

    def __init__(self) -> None:
        self.current: str | None = None
        self._since = time.monotonic()
        self._seconds = defaultdict[str | None, float](float)

    def begin(self, name: str | None) -> None:
        self._count_until_now()
        self.current = name

    def slowest(self) -> str | None:
        self._count_until_now()
        return max(self._seconds, key=lambda name: self._seconds[name])

    def _count_until_now(self) -> None:
        now = time.monotonic()
        self._seconds[self.current] += now - self._since
        self._since = now


def memory_share(gibibytes: float | None, workers: int) -> float:
    """Bytes that one of so many workers on this machine may use."""
    if gibibytes:
        return gibibytes * _GIB
    usable = _USABLE_MEMORY_SHARE * psutil.virtual_memory().available
    return max(_GIB, usable / workers)


def _is_alive(process: psutil.Process | None) -> bool:
    try:
        return process is not None and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _send(process: WorkerProcess, message: Any) -> None:
    pickle.dump(message, process.requests, protocol=5)
    process.requests.flush()


def _receive(process: WorkerProcess) -> Any:
    return pickle.load(process.answers)


def _describe_exit(code: int) -> str:
    if code < 0:
        return signal.strsignal(-code) or ""
    return f"exit code {code}"

"""A worker process, and the handle that feeds it tasks and stops it when it hangs or outgrows its memory."""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from math import inf
from queue import SimpleQueue
from typing import Any

import cloudpickle
import psutil

from autoimb.errors import RunError
from autoimb.fitting.evaluator import Evaluator, FoldResult, Task
from autoimb.methods.gradient import has_lightgbm
from autoimb.processes import environment, own_pipes
from autoimb.threads import Answer
from autoimb.workers.launch import Forked, Spawned, launch

_PR_SET_PDEATHSIG = 1
_TOO_LONG = "took too long on one fold and was stopped (--fit-time sets the limit)"
_GRACE = 0.5
"""Seconds that an abandoned task may run on, since most need less than a new process takes to start."""
Pickled = tuple[bytes, list[Any]]


def pickled(evaluator: Evaluator | None) -> Pickled:
    """Its arrays stay where they are, beside the pickle, so that a large table is not held twice."""
    buffers: list[Any] = []
    return cloudpickle.dumps(evaluator, 5, buffers.append), buffers


class Worker:
    """Runs tasks one at a time in a process of its own, which it replaces when that dies."""

    def __init__(self, evaluator: Pickled, memory: float) -> None:
        self._evaluator, self._memory = evaluator, memory
        self._process: Spawned | Forked | None = None
        self._watched: psutil.Process | None = None
        self._deadline = inf
        self._verdict = ""
        self._lock = threading.Lock()
        self._closed = False

    def start(self) -> Spawned | Forked:
        return self._process if self._process and _is_alive(self._watched) else self._start()

    def run(self, task: Task) -> FoldResult:
        process = self.start()
        start = since = time.monotonic()
        self._verdict, self._deadline = "", start + task.seconds
        stage, spent = None, defaultdict[str | None, float](float)
        try:
            answer = _exchange(process, task)
            # Before the result come the names of the method and the classifier, as each gets its turn.
            while not isinstance(answer, FoldResult):
                spent[stage] += time.monotonic() - since
                stage, since = answer, time.monotonic()
                answer = _exchange(process, None)
            return answer
        except (EOFError, OSError, pickle.UnpicklingError):
            ending = _exit(process.end())
            spent[stage] += time.monotonic() - since
            culprit = max(spent, key=spent.__getitem__) if self._verdict == _TOO_LONG else stage
            error = f"{task.strategy.name} {self._verdict or f'crashed its process ({ending})'}"
            return FoldResult(error=error, culprit=culprit, stopped=True, seconds=time.monotonic() - start)
        finally:
            self._deadline = inf

    def call(self, work: Callable[[], Answer]) -> Answer:
        """With no limit on its time or memory."""
        return _exchange(self.start(), cloudpickle.dumps(work))

    def abandon(self) -> None:
        """The running task's outcome is no longer wanted."""
        if self._deadline < inf:
            self._deadline = min(self._deadline, time.monotonic() + _GRACE)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.end()

    def _start(self) -> Spawned | Forked:
        with self._lock:
            if self._closed:
                raise RunError("The search has ended.")
            if self._process:
                self._process.end()
            process = self._process = launch()
        try:
            pid = _exchange(process, (sys.path, environment(), self._evaluator))
        except (EOFError, OSError, pickle.UnpicklingError):
            pid = _exit(process.end())
        if isinstance(pid, str):
            raise RunError(f"A worker process could not start ({pid}); --jobs 0 runs without workers.")
        # The worker tells its own id, since on Windows the process that we start only launches it.
        with suppress(psutil.Error):
            self._watched = psutil.Process(pid)
            threading.Thread(target=self._watch, args=(process, self._watched), daemon=True).start()
        return process

    def _watch(self, process: Spawned | Forked, watched: psutil.Process) -> None:
        with suppress(psutil.Error):
            while _is_alive(watched):
                if time.monotonic() > self._deadline:
                    self._verdict = _TOO_LONG
                elif self._deadline < inf and watched.memory_info().rss > self._memory:
                    self._verdict = f"ran out of memory at {self._memory / 2**30:.1f} GiB (see --fit-memory)"
                else:
                    time.sleep(0.1)
                    continue
                watched.kill()
                process.end()


def _is_alive(process: psutil.Process | None) -> bool:
    with suppress(psutil.Error):
        return process is not None and process.status() != psutil.STATUS_ZOMBIE
    return False


def memory_share(gibibytes: float | None, workers: int) -> float:
    """Bytes that one of so many workers on this machine may use."""
    return gibibytes * 2**30 if gibibytes else max(2**30, 0.8 * psutil.virtual_memory().available / workers)


def _exchange(process: Spawned | Forked, message: Any) -> Any:
    if message is not None:
        pickle.dump(message, process.requests, protocol=5)
        process.requests.flush()
    return pickle.load(process.answers)


def _exit(code: int) -> str:
    return signal.strsignal(-code) or "" if code < 0 else f"exit code {code}"


def import_libraries() -> None:
    """Ahead, so that it counts against no trial's time. Collecting garbage meanwhile would find none."""
    gc.disable()
    import_module("sklearn.linear_model")
    has_lightgbm()
    gc.freeze()
    gc.enable()


def serve() -> None:
    """The worker process: answers each pickle on standard input with one on standard output."""
    if sys.platform == "linux":
        # Die with the parent even while native code holds the interpreter lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, answers = own_pipes()
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)

    def answer(message: Any) -> None:
        sys.stdout.flush()
        pickle.dump(message, answers)
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    try:
        import_libraries()
        parent_path, variables, (head, buffers) = inbox.get()
        os.environ.update(variables)
        # A method passed from Python may live in any module that the parent can import.
        sys.path += [entry for entry in parent_path if entry not in sys.path]
        evaluator: Evaluator = pickle.loads(head, buffers=buffers)
        del head
    except Exception as error:
        answer(f"{type(error).__name__}: {error}")
        return
    answer(os.getpid())
    while True:
        task = inbox.get()
        answer(evaluator.run(task, answer) if isinstance(task, Task) else pickle.loads(task)())

"""Spreads tasks over workers, the oldest trial first."""

import heapq
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from queue import Empty, SimpleQueue
from typing import Protocol

import cloudpickle
import joblib
from threadpoolctl import ThreadpoolController

from autoimb.search.cluster import cluster_slots
from autoimb.search.evaluate import Evaluator, Outcome, Problem, Task
from autoimb.search.settings import Settings
from autoimb.search.worker import Worker, memory_share


class Slot(Protocol):
    """Somewhere that one task at a time can run."""

    def run(self, task: Task) -> Outcome: ...
    def abandon(self) -> None: ...
    def close(self) -> None: ...


class Pool:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots = slots
        self._waiting: list[tuple[int, int, Task]] = []
        self._running: dict[Slot, Task] = {}
        self._done: SimpleQueue[tuple[Task, Outcome] | Exception] = SimpleQueue()
        self._changed = threading.Condition()
        self._closed = False
        for slot in slots:
            threading.Thread(target=self._feed, args=(slot,), daemon=True).start()

    def __len__(self) -> int:
        return len(self._slots)

    def submit(self, task: Task) -> None:
        with self._changed:
            heapq.heappush(self._waiting, (task.trial, task.fold, task))
            self._changed.notify()

    def next(self, timeout: float) -> tuple[Task, Outcome] | None:
        """A finished task, which may be one that was cancelled too late."""
        try:
            done = self._done.get(timeout=timeout)
        except Empty:
            return None
        if isinstance(done, Exception):
            raise done
        return done

    def cancel(self, trial: int) -> None:
        with self._changed:
            self._waiting = sorted(entry for entry in self._waiting if entry[0] != trial)
            for slot, task in self._running.items():
                if task.trial == trial:
                    slot.abandon()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for slot in self._slots:
            slot.close()

    def _feed(self, slot: Slot) -> None:
        while True:
            with self._changed:
                self._running.pop(slot, None)
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                task = self._running[slot] = heapq.heappop(self._waiting)[2]
            try:
                self._done.put((task, slot.run(task)))
            except Exception as error:
                self._done.put(error)


class _InProcess:
    """For --jobs 0. Nothing here can stop a fit that hangs."""

    def __init__(self, problem: Problem) -> None:
        self._evaluator = Evaluator(problem)
        self._libraries = ThreadpoolController().select(user_api="openmp")
        self._busy = threading.Lock()

    def run(self, task: Task) -> Outcome:
        with self._busy, self._libraries.limit(limits=1):
            return self._evaluator.run(task)

    def abandon(self) -> None:
        pass

    def close(self) -> None:
        with self._busy:
            pass


@contextmanager
def open_pools(problem: Problem, settings: Settings) -> Iterator[tuple[Pool, Pool]]:
    """The pool for trials and the pool on this machine, which are the same unless there is a cluster."""
    at_once = settings.batch * len(problem.valid)
    jobs = min(joblib.cpu_count() if settings.jobs is None else settings.jobs, at_once)
    pickled = cloudpickle.dumps(problem) if jobs or settings.dask else b""
    slots: list[Slot] = [Worker(pickled, memory_share(settings.fit_memory, jobs)) for _ in range(jobs)]
    with ExitStack() as stack:
        pool = local = stack.enter_context(closing(Pool(slots or [_InProcess(problem)])))
        if settings.dask:
            remote = stack.enter_context(cluster_slots(settings.dask, pickled, settings.fit_memory, at_once))
            pool = stack.enter_context(closing(Pool(remote)))
        yield pool, local

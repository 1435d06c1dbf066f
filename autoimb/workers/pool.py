"""Spreads tasks over workers, the oldest trial first."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import count
from math import ceil, inf
from queue import Empty, PriorityQueue
from typing import Any, TypeAlias

from threadpoolctl import ThreadpoolController

from autoimb.arrays import slices
from autoimb.errors import RunError
from autoimb.fitting.evaluator import Evaluator, FoldResult, Task
from autoimb.threads import Answer, Item, cores
from autoimb.workers.cluster import Remote, cluster_slots
from autoimb.workers.worker import Worker, memory_share, pickled

_LINGER, _VERY_MANY = 0.03, 20
Slot: TypeAlias = "Worker | Remote | _InProcess"
"""Somewhere that tasks can run, be given up with `abandon`, and end with `close`."""
_Share: TypeAlias = tuple[Future[list[Any]], Callable[[], list[Any]]]


class Pool:
    def __init__(self, slots: Sequence[Slot], eager: bool = True) -> None:
        self.slots, self._eager = slots, eager
        self._waiting: PriorityQueue[tuple[float, int, Any, Any]] = PriorityQueue()
        self._running: dict[Future[FoldResult], Slot] = {}
        self._order, self._news, self._lock = count(), threading.Event(), threading.Lock()
        for slot in slots:
            threading.Thread(target=self._feed, args=(slot,), daemon=True).start()

    def submit(self, task: Task, last: bool = False) -> Future[FoldResult]:
        """Tasks that go `last` wait for all others, and then run in the order in which they came."""
        future = Future[FoldResult]()
        self._waiting.put((sys.maxsize if last else task.trial, next(self._order), task, future))
        return future

    def mapped(
        self, function: Callable[[Item], Answer], items: Sequence[Item], size: int | None = None
    ) -> Iterator[Answer]:
        """Like `map`, in shares of `size` items. The caller does each share that no idle worker has taken."""
        helpers = min(sum(isinstance(slot, Worker) for slot in self.slots), cores()) * (cores() > 1)
        shares, begun = deque[_Share](), deque[_Share]()
        for share in slices(len(items), size or ceil(len(items) / (helpers + 1))):
            shares.append((Future(), partial(_each, function, items[share])))
        for future, work in shares if helpers else ():
            self._waiting.put((inf, next(self._order), work, future))
        while shares or begun:
            if begun and (begun[0][0].done() or not shares):
                future, work = begun.popleft()
                # What a worker could not do fails here with its true cause, or else gets done.
                yield from work() if future.exception() else future.result()
                continue
            future, work = shares.popleft()
            if future.cancel():
                future = Future()
                future.set_result(work())
            begun.append((future, work))

    def wait(self) -> None:
        """Until some task has ended since the last call, or for a moment."""
        self._news.wait(0.05)
        self._news.clear()

    def cancel(self, futures: Iterable[Future[FoldResult]]) -> None:
        with self._lock:
            for future in futures:
                if not future.cancel() and future in self._running:
                    self._running[future].abandon()

    def close(self) -> None:
        for _ in self.slots:
            self._waiting.put((-1, next(self._order), None, None))
        for slot in self.slots:
            slot.close()

    def _feed(self, slot: Slot) -> None:
        # No task waits for a worker that is still starting. One that cannot start says so at its first task.
        with suppress(RunError, OSError, ValueError):
            if isinstance(slot, Worker) and self._eager:
                slot.start()
        while (taken := self._take(slot)) is not None:
            try:
                for future, result in zip(taken, _run(slot, list(taken.values())), strict=True):
                    future.set_result(result)
            except Exception as error:
                for future in taken:
                    future.set_exception(error)
            with self._lock:
                for future in taken:
                    del self._running[future]
            self._news.set()

    def _take(self, slot: Slot) -> dict[Future[FoldResult], Task] | None:
        """The next task, or for a cluster this slot's share of short ones. None once the pool is closed."""
        taken: dict[Future[FoldResult], Task] = {}
        most = slot.cluster.at_once if isinstance(slot, Remote) else 1
        # Where the trip costs more than the tasks, it pays to wait for more of them rather than to share.
        linger, sharing = (_LINGER, 0) if most > _VERY_MANY else (0, len(self.slots))
        with suppress(Empty):
            while len(taken) < most and len(taken) * sharing <= self._waiting.qsize():
                _, _, task, future = self._waiting.get(timeout=linger if taken else None)
                if task is None:
                    return None
                with self._lock:
                    if future.set_running_or_notify_cancel():
                        self._running[future], taken[future] = slot, task
        return taken


def _run(slot: Slot, tasks: list[Any]) -> list[Any]:
    if isinstance(slot, Remote):
        return slot.run_all(tasks)
    return [slot.call(t) if isinstance(slot, Worker) and callable(t) else slot.run(t) for t in tasks]


def _each(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(function, items))


class _InProcess:
    """For --jobs 0. Nothing here can stop a fit that hangs."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._busy = evaluator, threading.Lock()
        self._libraries = ThreadpoolController().select(user_api="openmp")

    def run(self, task: Task) -> FoldResult:
        with self._busy, self._libraries.limit(limits=1):
            return self._evaluator.run(task)

    def abandon(self) -> None:
        """A thread cannot be stopped."""

    def close(self) -> None:
        with self._busy:
            pass


def helpers(jobs: int | None) -> closing[Pool]:
    """A pool only for `mapped`, which makes `jobs` processes with this one."""
    return closing(Pool([Worker(pickled(None), inf) for _ in range((cores() if jobs is None else jobs) - 1)]))


@contextmanager
def open_pools(
    evaluator: Evaluator, *, at_once: int, jobs: int | None, fit_memory: float | None, dask: str | None
) -> Iterator[tuple[Pool, Pool]]:
    """The pool for trials and the pool on this machine, which are the same unless there is a cluster.

    `at_once` is the most tasks that can be waiting at a time.
    """
    jobs = min(cores() if jobs is None else jobs, at_once)
    sent = pickled(evaluator) if jobs or dask else (b"", [])
    memory = memory_share(fit_memory, jobs or 1)
    slots: list[Slot] = [Worker(sent, memory) for _ in range(jobs)]
    with ExitStack() as stack:
        pool = local = stack.enter_context(closing(Pool(slots or [_InProcess(evaluator)], not dask)))
        if dask:
            remote = stack.enter_context(cluster_slots(dask, sent, fit_memory, at_once))
            pool = stack.enter_context(closing(Pool(remote)))
        yield pool, local

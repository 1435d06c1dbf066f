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
from typing import Any, NamedTuple, TypeAlias

from threadpoolctl import ThreadpoolController

from autoimb.arrays import slices
from autoimb.errors import RunError
from autoimb.fitting.evaluator import Evaluator, FoldResult, Task
from autoimb.threads import Answer, Item, cores
from autoimb.workers.cluster import Remote, cluster_slots
from autoimb.workers.serving import Pickled, pickled
from autoimb.workers.worker import Worker, memory_share

# The lowest priority goes first. That of an ordinary task is its trial's number.
_CLOSING_PRIORITY = -1
_LAST_TASK_PRIORITY = sys.maxsize
_CHUNK_PRIORITY = inf

_WAIT_SECONDS = 0.05
_MANY_TASKS_PER_TRIP = 20
_LINGER_SECONDS = 0.03
"""How long a cluster's slot waits for one more task, if a trip can take many."""

Slot: TypeAlias = "Worker | Remote | _InProcess"
"""Somewhere that tasks can run, be given up with `abandon`, and end with `close`."""


class _Job(NamedTuple):
    """An entry of the queue. No two have the same `arrival`, so sorting looks no further."""

    priority: float
    arrival: int
    work: Task | Callable[[], Any] | None
    """None tells a slot that the pool is closed."""
    future: Future[Any]


class _Chunk(NamedTuple):
    """Some of the items of `Pool.mapped`."""

    compute: Callable[[], list[Any]]
    future: Future[list[Any]]

    def answers(self) -> list[Any]:
        if self.future.exception():
            # What a worker could not do fails here with its true cause, or else gets done.
            return self.compute()
        return self.future.result()


class Pool:
    """A thread for each slot takes jobs from one queue. Unless `eager`, workers start at their first job."""

    def __init__(self, slots: Sequence[Slot], *, eager: bool = True) -> None:
        self.slots = slots
        self._eager = eager
        self._queue = PriorityQueue[_Job]()
        self._arrivals = count()
        self._running: dict[Future[Any], Slot] = {}
        self._lock = threading.Lock()
        self._job_ended = threading.Event()
        for slot in slots:
            threading.Thread(target=self._feed, args=(slot,), daemon=True).start()

    def submit(self, task: Task, last: bool = False) -> Future[FoldResult]:
        """Tasks that go `last` wait for all others, and then run in the order in which they came."""
        return self._enqueue(_LAST_TASK_PRIORITY if last else task.trial, task)

    def mapped(
        self, function: Callable[[Item], Answer], items: Sequence[Item], size: int | None = None
    ) -> Iterator[Answer]:
        """Like `map`, in chunks of `size` items. The caller does each chunk that no idle worker has taken."""
        n_helpers = self._n_helpers()
        size = size or ceil(len(items) / (n_helpers + 1))
        offered = deque[_Chunk]()
        for part in slices(len(items), size):
            compute = partial(_map_to_list, function, items[part])
            future = self._enqueue(_CHUNK_PRIORITY, compute) if n_helpers else Future()
            offered.append(_Chunk(compute, future))

        begun = deque[_Chunk]()
        while offered:
            if begun and begun[0].future.done():
                yield from begun.popleft().answers()
            else:
                begun.append(_compute_unless_taken(offered.popleft()))
        while begun:
            yield from begun.popleft().answers()

    def wait(self) -> None:
        """Until some task has ended since the last call, or for a moment."""
        self._job_ended.wait(_WAIT_SECONDS)
        self._job_ended.clear()

    def cancel(self, futures: Iterable[Future[FoldResult]]) -> None:
        with self._lock:
            for future in futures:
                if not future.cancel() and future in self._running:
                    self._running[future].abandon()

    def close(self) -> None:
        for _ in self.slots:
            self._enqueue(_CLOSING_PRIORITY, None)
        for slot in self.slots:
            slot.close()

    def _n_helpers(self) -> int:
        """The workers that can compute while the caller does."""
        if cores() < 2:
            return 0
        local_workers = [slot for slot in self.slots if isinstance(slot, Worker)]
        return min(len(local_workers), cores())

    def _enqueue(self, priority: float, work: Task | Callable[[], Any] | None) -> Future[Any]:
        future = Future[Any]()
        self._queue.put(_Job(priority, next(self._arrivals), work, future))
        return future

    def _feed(self, slot: Slot) -> None:
        # No task waits for a worker that is still starting. One that cannot start says so at its first task.
        if self._eager and isinstance(slot, Worker):
            with suppress(RunError, OSError, ValueError):
                slot.start()
        while jobs := self._take(slot):
            try:
                results = _run(slot, [job.work for job in jobs])
                for job, result in zip(jobs, results, strict=True):
                    job.future.set_result(result)
            except Exception as error:
                for job in jobs:
                    job.future.set_exception(error)
            with self._lock:
                for job in jobs:
                    del self._running[job.future]
            self._job_ended.set()

    def _take(self, slot: Slot) -> list[_Job]:
        """Waits for one job, or for several short ones on a cluster. Empty once the pool is closed."""
        most = slot.cluster.tasks_per_trip if isinstance(slot, Remote) else 1
        # Where the trip costs more than the tasks, it pays to wait for more of them rather than to share.
        lingering = most > _MANY_TASKS_PER_TRIP
        patience = _LINGER_SECONDS if lingering else 0
        jobs: list[_Job] = []
        while len(jobs) < most:
            has_its_share = len(jobs) * len(self.slots) > self._queue.qsize()
            if has_its_share and not lingering:
                break
            try:
                job = self._queue.get(timeout=patience if jobs else None)
            except Empty:
                break
            if job.work is None:
                return []
            with self._lock:
                if job.future.set_running_or_notify_cancel():
                    self._running[job.future] = slot
                    jobs.append(job)
        return jobs


def _run(slot: Slot, work: list[Any]) -> list[Any]:
    if isinstance(slot, Remote):
        return slot.run_all(work)
    (only,) = work
    if isinstance(slot, Worker) and callable(only):
        return [slot.call(only)]
    return [slot.run(only)]


def _map_to_list(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    return [function(item) for item in items]


def _compute_unless_taken(chunk: _Chunk) -> _Chunk:
    if not chunk.future.cancel():
        return chunk
    done = Future[list[Any]]()
    done.set_result(chunk.compute())
    return _Chunk(chunk.compute, done)


class _InProcess:
    """For --jobs 0. Nothing here can stop a fit that hangs."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._busy = threading.Lock()
        self._openmp = ThreadpoolController().select(user_api="openmp")

    def run(self, task: Task) -> FoldResult:
        with self._busy, self._openmp.limit(limits=1):
            return self._evaluator.run(task)

    def abandon(self) -> None:
        """A thread cannot be stopped."""

    def close(self) -> None:
        """Waits for the running task."""
        with self._busy:
            pass


def helper_pool(jobs: int | None) -> closing[Pool]:
    """A pool only for `mapped`. Counting the caller, `jobs` processes compute."""
    if jobs is None:
        jobs = cores()
    workers = [Worker(pickled(None), memory_limit=inf) for _ in range(jobs - 1)]
    return closing(Pool(workers))


@contextmanager
def open_pools(
    evaluator: Evaluator, *, at_once: int, jobs: int | None, fit_memory: float | None, dask: str | None
) -> Iterator[tuple[Pool, Pool]]:
    """The pool for trials and the pool on this machine, which are the same unless there is a cluster.

    `at_once` is the most tasks that can be waiting at a time.
    """
    if jobs is None:
        jobs = cores()
    jobs = min(jobs, at_once)
    # An evaluator that stays in this process need not be picklable.
    to_send = pickled(evaluator) if jobs or dask else Pickled(b"", [])
    local_slots: list[Slot]
    if jobs:
        memory_limit = memory_share(fit_memory, jobs)
        local_slots = [Worker(to_send, memory_limit) for _ in range(jobs)]
    else:
        local_slots = [_InProcess(evaluator)]

    with ExitStack() as stack:
        local_pool = stack.enter_context(closing(Pool(local_slots, eager=not dask)))
        trial_pool = local_pool
        if dask:
            remote_slots = stack.enter_context(cluster_slots(dask, to_send, fit_memory, at_once))
            trial_pool = stack.enter_context(closing(Pool(remote_slots)))
        yield trial_pool, local_pool

"""Running tasks on a Dask cluster.

Each Dask thread hands its tasks to a worker process like the local ones, so a trial gets the same single
thread and the same limits there, and cannot take a Dask worker down.
"""

import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from autoimb.errors import InputError, RunError
from autoimb.search.evaluator import FoldResult, Task
from autoimb.search.worker import Pickled, Worker, memory_share

_PATIENCE = 10
"""Seconds to wait for the scheduler, or for a worker when there is none."""
_LOOK_EVERY, _ATTEMPTS = 2.0, 4
_QUEUED, _SHORT = 12, 0.05
"""So many tasks wait at each Dask thread, while tasks take fewer seconds than the second."""


class _Shipment:
    """The pickled evaluator as a Dask worker holds it. When Dask lets go of it, its processes end."""

    def __init__(self, evaluator: Pickled, memory: float | None) -> None:
        self.evaluator, self.memory = evaluator, memory
        self._workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        head, buffers = self.evaluator
        return _Shipment, (
            (head, [bytearray(memoryview(each).tobytes("A")) for each in buffers]),
            self.memory,
        )

    def run(self, task: Task) -> FoldResult:
        from distributed import get_worker

        if (thread := threading.get_ident()) not in self._workers:
            memory = memory_share(self.memory, get_worker().state.nthreads)
            self._workers[thread] = Worker(self.evaluator, memory)
            weakref.finalize(self, self._workers[thread].close)
        return self._workers[thread].run(task)


class _Cluster:
    """Each Dask worker gets a copy of the table under a key of its own.

    Dask's memory manager would drop the replicas of one key, and a single lost worker would then lose it.
    """

    def __init__(self, client: Any, shipment: _Shipment) -> None:
        self._client, self._shipment, self._changed = client, shipment, threading.Condition()
        self._copies: dict[str, Any] = {}
        self._threads: dict[str, int] = {}
        self._busy, self._looked, self._seconds = Counter[str](), -inf, 1.0

    def look(self) -> int:
        """Forgets the workers that have gone, and supplies new ones. Gives the number of threads."""
        self._client.wait_for_workers(1, timeout=_PATIENCE)
        self._threads, self._looked = self._client.nthreads(), time.monotonic()
        self._copies = {worker: copy for worker, copy in self._copies.items() if worker in self._threads}
        for worker in self._threads.keys() - self._copies.keys():
            self._copies[worker] = self._client.scatter(
                self._shipment, [worker], hash=False, timeout=_PATIENCE
            )
        return sum(self._threads.values())

    def run(self, task: Task, on_submit: Callable[[Any], None]) -> FoldResult:
        with self._changed:
            if time.monotonic() > self._looked + _LOOK_EVERY:
                self.look()
            # Tasks that wait at a worker hide the round trip, but long ones are better dealt out late.
            self._changed.wait_for(lambda: self._freest()[0] < (_QUEUED if self._seconds < _SHORT else 2))
            worker = self._freest()[1]
            self._busy[worker] += 1
            copy = self._copies[worker]
        try:
            where = {"workers": [worker], "priority": -task.trial}
            on_submit(future := self._client.submit(_Shipment.run, copy, task, pure=False, **where))
            result: FoldResult = future.result()
            self._seconds += (result.seconds - self._seconds) / 4
            return result
        except Exception:
            self._looked = -inf
            raise
        finally:
            with self._changed:
                self._busy[worker] -= 1
                self._changed.notify()

    def _freest(self) -> tuple[float, str]:
        return min((self._busy[worker] / self._threads[worker], worker) for worker in self._copies)


class Remote:
    def __init__(self, cluster: _Cluster) -> None:
        self._cluster, self._wanted = cluster, True
        self._future: Any = None

    def run(self, task: Task) -> FoldResult:
        self._wanted, self._future = True, None
        for _ in range(_ATTEMPTS):
            try:
                return self._cluster.run(task, lambda future: setattr(self, "_future", future))
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                if not self._wanted or isinstance(error, TimeoutError):
                    break
        raise RunError(
            f"The Dask cluster failed ({cause}); finished trials are kept, so check that it runs with the "
            "same autoimb installed and continue with --resume."
        )

    def abandon(self) -> None:
        """A task that has begun runs on, up to its own time limit."""
        self._wanted = False
        if self._future and not self._future.done():
            self._future.cancel()

    def close(self) -> None:
        self._wanted = False


@contextmanager
def cluster_slots(
    address: str, evaluator: Pickled, memory: float | None, at_once: int
) -> Iterator[list[Any]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs Dask; in the autoimb clone, run pip install ".[dask]".') from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}; start one there.") from error
    with client:
        try:
            threads = (cluster := _Cluster(client, _Shipment(evaluator, memory))).look()
        except TimeoutError:
            raise InputError(f"The Dask cluster has no workers; run `dask worker {address}`.") from None
        except Exception as error:
            raise RunError(f"The Dask cluster refused the table ({error}); install autoimb there.") from error
        yield [Remote(cluster) for _ in range(min(at_once, _QUEUED * threads))]

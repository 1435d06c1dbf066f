"""Running tasks on a Dask cluster.

Each Dask thread hands its tasks to a worker process like the local ones, so a trial gets the same single
thread and the same limits there, and cannot take a Dask worker down.
"""

import pickle
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from autoimb.errors import InputError, RunError
from autoimb.fitting.evaluator import FoldResult, Task
from autoimb.workers.worker import Pickled, Worker, memory_share

_PATIENCE = 10
"""Seconds to wait for the scheduler, or for a worker when there is none."""
_LOOK_EVERY, _ATTEMPTS = 2.0, 4
_TRIP, _MOST_AT_ONCE = 0.2, 40
"""The seconds of work that one trip to a worker should carry, and the most tasks that it may."""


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

    def run(self, tasks: bytes) -> bytes:
        from distributed import get_worker

        if (thread := threading.get_ident()) not in self._workers:
            memory = memory_share(self.memory, get_worker().state.nthreads)
            self._workers[thread] = Worker(self.evaluator, memory)
            weakref.finalize(self, self._workers[thread].close)
        return pickle.dumps(list(map(self._workers[thread].run, pickle.loads(tasks))))


class _Cluster:
    """Each Dask worker gets a copy of the table under a key of its own.

    Dask's memory manager would drop the replicas of one key, and a single lost worker would then lose it.
    """

    def __init__(self, client: Any, shipment: _Shipment) -> None:
        self._client, self._shipment, self._lock = client, shipment, threading.Lock()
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

    @property
    def at_once(self) -> int:
        """Short tasks travel together, since each trip through the scheduler takes several milliseconds."""
        return int(min(_MOST_AT_ONCE, 1 + _TRIP / self._seconds))

    def run(self, tasks: list[Task]) -> list[FoldResult]:
        with self._lock:
            # The last worker may have gone between the two questions of the last look.
            if not self._copies or time.monotonic() > self._looked + _LOOK_EVERY:
                self.look()
            worker = min(self._copies, key=lambda worker: self._busy[worker] / self._threads[worker])
            self._busy[worker] += 1
            copy, where = self._copies[worker], {"workers": [worker], "priority": -tasks[0].trial}
        try:
            # As bytes, lest Dask search the tasks for references to other tasks.
            results = self._client.submit(
                _Shipment.run, copy, pickle.dumps(tasks), pure=False, **where
            ).result()
            found: list[FoldResult] = pickle.loads(results)
            self._seconds = (self._seconds + max(1e-6, *(result.seconds for result in found))) / 2
            return found
        except Exception:
            self._looked = -inf
            raise
        finally:
            with self._lock:
                self._busy[worker] -= 1


class Remote:
    def __init__(self, cluster: _Cluster) -> None:
        self.cluster, self._closed = cluster, False

    def run_all(self, tasks: list[Task]) -> list[FoldResult]:
        for _ in range(_ATTEMPTS):
            try:
                return self.cluster.run(tasks)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                if self._closed or isinstance(error, TimeoutError):
                    break
        raise RunError(
            f"The Dask cluster failed ({cause}); finished trials are kept, so check that it runs with the "
            "same autoimb installed and continue with --resume."
        )

    def abandon(self) -> None:
        """The task runs on, up to its own time limit."""

    def close(self) -> None:
        self._closed = True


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
        # Two trips per thread hide the way through the scheduler.
        yield [Remote(cluster) for _ in range(min(at_once, 2 * threads))]

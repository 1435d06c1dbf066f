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
from autoimb.workers.serving import Pickled
from autoimb.workers.worker import Worker, memory_share

_TIMEOUT_SECONDS = 10
"""How long to wait for the scheduler, or for a worker when there is none."""
_REFRESH_SECONDS = 2.0
_ATTEMPTS = 4
_SECONDS_PER_TRIP = 0.2
"""The work that one trip to a worker should carry."""
_MAX_TASKS_PER_TRIP = 40
_TRIPS_PER_THREAD = 2
"""One trip is on its way through the scheduler while the other is worked on."""


class _Shipment:
    """The pickled evaluator as a Dask worker holds it. When Dask lets go of it, its processes end."""

    def __init__(self, evaluator: Pickled, fit_memory: float | None) -> None:
        self._evaluator = evaluator
        self._fit_memory = fit_memory
        self._worker_by_thread: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        buffers = [bytearray(memoryview(buffer).tobytes("A")) for buffer in self._evaluator.buffers]
        return _Shipment, (Pickled(self._evaluator.head, buffers), self._fit_memory)

    def run(self, pickled_tasks: bytes) -> bytes:
        worker = self._worker_of_this_thread()
        results = [worker.run(task) for task in pickle.loads(pickled_tasks)]
        return pickle.dumps(results)

    def _worker_of_this_thread(self) -> Worker:
        from distributed import get_worker

        thread = threading.get_ident()
        if thread not in self._worker_by_thread:
            memory_limit = memory_share(self._fit_memory, get_worker().state.nthreads)
            worker = Worker(self._evaluator, memory_limit)
            weakref.finalize(self, worker.close)
            self._worker_by_thread[thread] = worker
        return self._worker_by_thread[thread]


class _Cluster:
    """Sends tasks to the least busy Dask worker, each of which has the table under a key of its own.

    Dask's memory manager would drop the replicas of one key, and a single lost worker would then lose it.
    """

    def __init__(self, client: Any, shipment: _Shipment) -> None:
        self._client = client
        self._shipment = shipment
        self._lock = threading.Lock()
        self._refreshed_at = -inf
        self._seconds_per_task = 1.0
        # These three go by the address of the Dask worker.
        self._copies: dict[str, Any] = {}
        self._threads: dict[str, int] = {}
        self._open_trips = Counter[str]()

    @property
    def n_threads(self) -> int:
        return sum(self._threads.values())

    @property
    def tasks_per_trip(self) -> int:
        """Short tasks travel together, since each trip through the scheduler takes several milliseconds."""
        return int(min(_MAX_TASKS_PER_TRIP, 1 + _SECONDS_PER_TRIP / self._seconds_per_task))

    def refresh(self) -> None:
        """Forgets the workers that have gone, and sends the table to new ones."""
        self._client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        self._threads = self._client.nthreads()
        self._refreshed_at = time.monotonic()
        for address in self._copies.keys() - self._threads.keys():
            del self._copies[address]
        for address in self._threads.keys() - self._copies.keys():
            self._copies[address] = self._client.scatter(
                self._shipment, workers=[address], hash=False, timeout=_TIMEOUT_SECONDS
            )

    def run(self, tasks: list[Task]) -> list[FoldResult]:
        with self._lock:
            address = self._least_busy()
            copy = self._copies[address]
            self._open_trips[address] += 1
        try:
            # As bytes, lest Dask search the tasks for references to other tasks.
            trip = self._client.submit(
                _Shipment.run,
                copy,
                pickle.dumps(tasks),
                pure=False,
                workers=[address],
                priority=-tasks[0].trial,
            )
            results: list[FoldResult] = pickle.loads(trip.result())
        except Exception:
            # The worker may have gone, so the next trip asks which ones are left.
            self._refreshed_at = -inf
            raise
        finally:
            with self._lock:
                self._open_trips[address] -= 1
        longest = max(result.seconds for result in results)
        self._seconds_per_task = (self._seconds_per_task + max(longest, 1e-6)) / 2
        return results

    def _least_busy(self) -> str:
        # There are no copies if the last worker went while the last refresh was under way.
        if not self._copies or time.monotonic() > self._refreshed_at + _REFRESH_SECONDS:
            self.refresh()
        return min(self._copies, key=lambda address: self._open_trips[address] / self._threads[address])


class Remote:
    """A slot of a pool whose tasks run on the cluster."""

    def __init__(self, cluster: _Cluster) -> None:
        self.cluster = cluster
        self._closed = False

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
    address: str, evaluator: Pickled, fit_memory: float | None, at_once: int
) -> Iterator[list[Remote]]:
    with _connect(address) as client:
        cluster = _Cluster(client, _Shipment(evaluator, fit_memory))
        try:
            cluster.refresh()
        except TimeoutError:
            raise InputError(f"The Dask cluster has no workers; run `dask worker {address}`.") from None
        except Exception as error:
            raise RunError(f"The Dask cluster refused the table ({error}); install autoimb there.") from error
        n_slots = min(at_once, _TRIPS_PER_THREAD * cluster.n_threads)
        yield [Remote(cluster) for _ in range(n_slots)]


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs Dask; in the autoimb clone, run pip install ".[dask]".') from None
    try:
        return Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}; start one there.") from error

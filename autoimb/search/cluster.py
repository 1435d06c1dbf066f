"""Running tasks on a Dask cluster.

Each Dask thread hands its tasks to a worker process like the local ones, so a trial gets the same single
thread and the same limits there, and cannot take a Dask worker down.
"""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autoimb.errors import InputError, RunError
from autoimb.search.evaluator import FoldResult, Task
from autoimb.search.worker import Worker, memory_share

_PATIENCE = 10
"""Seconds to wait for the scheduler, or for a first worker."""


class _Shipment:
    """The pickled evaluator as a Dask worker holds it. When Dask lets go of it, its processes end."""

    def __init__(self, evaluator: bytes, memory: float | None) -> None:
        self.evaluator, self.memory = evaluator, memory
        self._workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shipment, (self.evaluator, self.memory)

    def run(self, task: Task) -> FoldResult:
        from distributed import get_worker

        if (thread := threading.get_ident()) not in self._workers:
            memory = memory_share(self.memory, get_worker().state.nthreads)
            self._workers[thread] = Worker(self.evaluator, memory)
            weakref.finalize(self, self._workers[thread].close)
        return self._workers[thread].run(task)


class Remote:
    def __init__(self, client: Any, shipment: Any) -> None:
        self._client, self._table = client, shipment

    def run(self, task: Task) -> FoldResult:
        try:
            # Dask itself moves a task to another worker when its worker dies.
            future = self._client.submit(_Shipment.run, self._table, task, pure=False, priority=-task.trial)
            result: FoldResult = future.result()
        except Exception as error:
            raise RunError(
                f"The Dask cluster failed ({type(error).__name__}: {error}); finished trials are kept, so "
                "check that it runs with the same autoimb installed and continue with --resume."
            ) from error
        return result

    def abandon(self) -> None:
        """The task runs on, up to its own time limit."""

    close = abandon


@contextmanager
def cluster_slots(address: str, evaluator: bytes, memory: float | None, at_once: int) -> Iterator[list[Any]]:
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
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask cluster has no workers; run `dask worker {address}`.") from None
        try:
            shipment = client.scatter(_Shipment(evaluator, memory), broadcast=True, hash=False)
        except Exception as error:
            raise RunError(f"The Dask cluster refused the table ({error}); install autoimb there.") from error
        # Two tasks per thread hide the round trip through the scheduler.
        yield [Remote(client, shipment) for _ in range(min(at_once, 2 * sum(client.nthreads().values())))]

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
from autoimb.search.evaluate import Outcome, Task
from autoimb.search.worker import Worker, memory_share

_PATIENCE = 10
"""Seconds to wait for the scheduler, or for a first worker."""


class _Shipment:
    """The pickled problem as a Dask worker holds it. When Dask lets go of it, its processes end."""

    def __init__(self, problem: bytes, memory: float | None) -> None:
        self.problem, self.memory = problem, memory
        self._workers: dict[int, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shipment, (self.problem, self.memory)

    def worker(self) -> Worker:
        from distributed import get_worker

        thread = threading.get_ident()
        if thread not in self._workers:
            memory = memory_share(self.memory, get_worker().state.nthreads)
            self._workers[thread] = Worker(self.problem, memory)
            weakref.finalize(self, self._workers[thread].close)
        return self._workers[thread]


def _run(shipment: _Shipment, task: Task) -> Outcome:
    return shipment.worker().run(task)


class _Remote:
    def __init__(self, client: Any, shipment: Any) -> None:
        self._client, self._shipment = client, shipment

    def run(self, task: Task) -> Outcome:
        try:
            # Dask itself moves a task to another worker when its worker dies.
            outcome: Outcome = self._client.submit(
                _run, self._shipment, task, pure=False, priority=-task.trial
            ).result()
        except Exception as error:
            raise RunError(
                f"The Dask cluster failed ({type(error).__name__}: {error}); finished trials are kept, so "
                "check that it runs with the same autoimb installed and continue with --resume."
            ) from error
        return outcome

    def abandon(self) -> None:
        """The task runs on, up to its own time limit."""

    def close(self) -> None:
        pass


@contextmanager
def cluster_slots(
    address: str, problem: bytes, memory: float | None, at_once: int
) -> Iterator[list[_Remote]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs Dask; in the autoimb clone, run pip install ".[dask]".') from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}; start one or correct the address."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(
                f"The Dask cluster has no workers; start one with `dask worker {address}`."
            ) from None
        try:
            shipment = client.scatter(_Shipment(problem, memory), broadcast=True, hash=False)
        except Exception as error:
            raise RunError(
                f"The Dask cluster refused the table ({error}); install autoimb on its workers."
            ) from error
        # Two tasks per thread hide the round trip through the scheduler.
        yield [_Remote(client, shipment) for _ in range(min(at_once, 2 * sum(client.nthreads().values())))]

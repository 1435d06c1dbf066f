"""Work on all cores. NumPy and Arrow let go of the interpreter lock, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_THREAD_PREFIX = "autoimb-thread"


def mapped(
    function: Callable[[Item], Answer], items: Iterable[Item], threaded: bool = True
) -> Iterator[Answer]:
    """Like `map`, on threads that work only a few items ahead.

    Pass `threaded=False` where the work is too small to pay for starting them.
    """
    if not threaded:
        return map(function, items)
    return _map_on_threads(function, iter(items))


def _map_on_threads(function: Callable[[Item], Answer], items: Iterator[Item]) -> Iterator[Answer]:
    first_two = list(islice(items, 2))
    items = chain(first_two, items)
    if len(first_two) < 2 or not _has_spare_cores():
        yield from map(function, items)
        return
    n_threads = cores()
    # The threads of a BLAS library spin while they wait, which on a busy machine costs more than the work.
    with _blas_libraries().limit(limits=1), ThreadPoolExecutor(n_threads, _THREAD_PREFIX) as pool:
        pending = deque[Future[Answer]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


def _has_spare_cores() -> bool:
    """Not inside another `mapped`, and not with OMP_NUM_THREADS=1, as in a worker process."""
    nested = threading.current_thread().name.startswith(_THREAD_PREFIX)
    limited = os.environ.get("OMP_NUM_THREADS") == "1"
    return not nested and not limited and cores() > 1


@cache
def cores() -> int:
    """Within a container's quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

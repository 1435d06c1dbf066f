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
_OURS = "autoimb-thread"


def mapped(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Like `map`, and only a few items ahead. With OMP_NUM_THREADS=1, as in a worker, it uses no thread."""
    items = iter(items)
    first = list(islice(items, 2))
    nested = threading.current_thread().name.startswith(_OURS)
    if len(first) < 2 or nested or os.environ.get("OMP_NUM_THREADS") == "1" or (count := cores()) < 2:
        yield from map(function, chain(first, items))
        return
    # The threads of a BLAS library spin while they wait, which on a busy machine costs more than the work.
    with _libraries().limit(limits=1), ThreadPoolExecutor(count, _OURS) as pool:
        pending = deque[Future[Answer]]()
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@cache
def cores() -> int:
    """Within a container's quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

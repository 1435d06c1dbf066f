import threading

import pytest

from autoimb.threads import mapped


@pytest.mark.parametrize("threaded", [True, False])
def test_mapped_keeps_the_order_and_uses_threads_only_if_asked(two_cores, threaded):
    def work(item):
        return item, threading.current_thread()

    items, threads = zip(*mapped(work, range(20), threaded=threaded), strict=True)
    assert items == tuple(range(20))
    assert (threading.current_thread() in threads) != threaded

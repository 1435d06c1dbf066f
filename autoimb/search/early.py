"""A worker process that loads its libraries while the coordinator loads its own and reads the table."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from autoimb.processes import end, spawn

WORKER = "autoimb.search.worker"
Early = list["subprocess.Popen[bytes]"]
"""Whoever takes a process out of it must end it."""


@contextmanager
def early_worker(jobs: int | None) -> Iterator[Early]:
    early = [] if jobs == 0 else [spawn(WORKER)]
    try:
        yield early
    finally:
        while early:
            end(early.pop())

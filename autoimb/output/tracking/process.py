"""The process that talks to MLflow, so that its start-up and its failures cost the search nothing.

Standard input brings lines of JSON: the store, the folder, and word of the first trial and of the end. It
closes when the command is gone. Standard output takes lines of JSON that update what the Tracker knows.
"""

import contextlib
import gc
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import IO, Any

from autoimb.processes import own_pipes

_POLL = 0.25
"""Seconds between two looks at the run folder."""
_RETRY = 3.0
"""Seconds between a failure and the next try."""
_FEW_CORES = 4
_HEAD_START = 3.0
"""With fewer than `_FEW_CORES`, MLflow's import waits up to so many seconds for the first trial."""
_LINGER = 0.5
"""After the command is gone, the seconds left to mark its run as killed."""


@dataclass(frozen=True)
class _TrackingJob:
    """What the Tracker has said so far."""

    orders: dict[str, Any]
    may_import: Event = field(default_factory=Event)
    """The search is under way or over, so MLflow's import no longer holds up its start."""
    has_folder: Event = field(default_factory=Event)
    ended: Event = field(default_factory=Event)
    """The folder is final, or the command is gone."""

    def update(self, orders: dict[str, Any]) -> None:
        self.orders.update(orders)
        if "go" in orders or "final" in orders:
            self.may_import.set()
        if "run_dir" in orders:
            self.has_folder.set()
        if "final" in orders:
            self.ended.set()


def serve() -> None:
    requests, answers = own_pipes()
    job = _TrackingJob(json.loads(requests.readline()))
    tempfile.tempdir = job.orders["scratch"]
    Thread(target=_watch, args=(requests, job), daemon=True).start()
    if (os.cpu_count() or 1) < _FEW_CORES:
        job.may_import.wait(_HEAD_START)

    def report(**news: Any) -> None:
        with contextlib.suppress(OSError):
            answers.write(json.dumps(news).encode() + b"\n")
            answers.flush()

    try:
        _follow(job, report)
        report(done=True, over=True)
    except Exception as error:
        report(error=_describe(error), over=True)
    # The Tracker ends this process, or else `_watch` does.
    Event().wait()


def _watch(requests: IO[bytes], job: _TrackingJob) -> None:
    """Reads the Tracker's orders, and ends this process once the command is gone."""
    # A command killed in mid-sentence leaves half a line.
    with contextlib.suppress(ValueError):
        for line in requests:
            job.update(json.loads(line))
    job.ended.set()
    time.sleep(_LINGER)
    shutil.rmtree(job.orders["scratch"], ignore_errors=True)
    os._exit(0)


def _follow(job: _TrackingJob, report: Callable[..., None]) -> None:
    # The import makes no garbage, and collecting during it takes a good part of its time.
    gc.disable()
    from autoimb.output.tracking.store import open_store_for
    from autoimb.output.tracking.sync import Sync
    from autoimb.runs.folder import RunFolder

    gc.freeze()
    gc.enable()
    job.has_folder.wait()
    folder = RunFolder(Path(job.orders["run_dir"]))
    while True:
        began = time.monotonic()
        is_last_try = job.ended.is_set()
        connected = False
        try:
            store = open_store_for(folder, job.orders["uri"], job.orders["experiment"])
            sync = Sync(store, folder.path, report)
            connected = True
            while not job.ended.is_set():
                sync.follow(until=job.ended.is_set)
                job.ended.wait(_POLL)
            if job.orders.get("final"):
                sync.finish(job.orders["upload_rows"])
            else:
                sync.abandon()
            return
        except Exception as error:
            # Once the search has ended, the user is waiting, and a store that is slow to fail is given up.
            slow_to_fail = not connected and time.monotonic() - began > _RETRY
            if is_last_try or (job.ended.is_set() and slow_to_fail):
                raise
            # What the store holds is now unknown, so the next try starts by asking it.
            report(error=_describe(error))
            job.ended.wait(_RETRY)


def _describe(error: Exception) -> str:
    return str(error) or type(error).__name__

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
from pathlib import Path
from threading import Event, Thread
from typing import IO, Any

from autoimb.processes import own_pipes

_POLL, _RETRY = 0.25, 3.0
_HEAD_START, _SPARE_CORES = 3.0, 4
"""The most seconds that the first trial gets to itself, on a machine with fewer cores than the second."""
_LINGER = 0.5
"""After the command is gone, the seconds left to mark its run as killed."""


def serve() -> None:
    requests, answers = own_pipes()
    job = json.loads(requests.readline())
    tempfile.tempdir, going, named, signalled = job["scratch"], Event(), Event(), Event()
    Thread(target=_watch, args=(requests, job, going, named, signalled), daemon=True).start()
    going.wait(_HEAD_START if (os.cpu_count() or 1) < _SPARE_CORES else 0)

    def report(**news: Any) -> None:
        with contextlib.suppress(OSError):
            answers.write(json.dumps(news).encode() + b"\n")
            answers.flush()

    try:
        _follow(job, report, named, signalled)
        report(done=True, over=True)
    except Exception as error:
        report(error=str(error) or type(error).__name__, over=True)
    # The Tracker ends this process, or else `_watch` does.
    Event().wait()


def _watch(requests: IO[bytes], job: dict[str, Any], going: Event, named: Event, signalled: Event) -> None:
    # A command killed in mid-sentence leaves half a line.
    with contextlib.suppress(ValueError):
        for line in requests:
            job.update(json.loads(line))
            for event, word in ((going, "go"), (going, "final"), (named, "run_dir"), (signalled, "final")):
                if word in job:
                    event.set()
    signalled.set()
    time.sleep(_LINGER)
    shutil.rmtree(job["scratch"], ignore_errors=True)
    os._exit(0)


def _follow(job: dict[str, Any], report: Callable[..., None], named: Event, signalled: Event) -> None:
    # The import makes no garbage, and collecting during it takes a good part of its time.
    gc.disable()
    from autoimb.output.tracking.store import open_store_for
    from autoimb.output.tracking.sync import Sync
    from autoimb.runs.folder import RunFolder

    gc.freeze()
    gc.enable()
    named.wait()
    folder = RunFolder(Path(job["run_dir"]))
    while True:
        sync, began, was_final = None, time.monotonic(), signalled.is_set()
        try:
            sync = Sync(open_store_for(folder, job["uri"], job["experiment"]), folder.path, report)
            while not signalled.is_set():
                sync.follow(until=signalled.is_set)
                signalled.wait(_POLL)
            return sync.finish(job["upload_rows"]) if job.get("final") else sync.abandon()
        except Exception as error:
            # A second try is worth the wait only if the first was quick or the search goes on.
            if was_final or (signalled.is_set() and sync is None and time.monotonic() - began > _RETRY):
                raise
            # What the store holds is now unknown, so the next try starts by asking it.
            report(error=str(error) or type(error).__name__)
            signalled.wait(_RETRY)

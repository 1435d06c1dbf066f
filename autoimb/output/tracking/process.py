"""The process that talks to MLflow, so that its start-up and its failures cost the search nothing.

Standard input brings three lines of JSON: the store, what to log, and word that the folder is final. It
closes when the command is gone. Standard output takes lines of JSON that update what the Tracker knows.
"""

import contextlib
import gc
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread
from typing import Any, NoReturn

Report = Callable[..., None]

_POLL = 0.25
_RETRY = 3.0
# After the command is gone, the time left to mark its run as killed.
_LINGER = 0.5


def main() -> None:
    channel, sys.stdout = sys.stdout, sys.stderr
    job = json.loads(sys.stdin.readline())
    tempfile.tempdir = job["scratch"]
    named, signalled, abandoned = Event(), Event(), Event()
    Thread(target=_watch, args=(job, named, signalled, abandoned), daemon=True).start()

    def report(**news: Any) -> None:
        with contextlib.suppress(OSError):
            print(json.dumps(news), file=channel, flush=True)

    try:
        _import_mlflow()
        named.wait()
        if "comparison" in job:
            _compare(job, report)
        else:
            _follow(job, report, signalled, abandoned)
        report(done=True, over=True)
    except Exception as error:
        report(error=_cause(error), over=True)
    _leave(job["scratch"])


def _watch(job: dict[str, Any], named: Event, signalled: Event, abandoned: Event) -> None:
    # A command killed in mid-sentence leaves half a line.
    with contextlib.suppress(ValueError):
        for line in sys.stdin:
            job.update(json.loads(line))
            (signalled if job.get("final") else named).set()
    abandoned.set()
    signalled.set()
    time.sleep(_LINGER)
    _leave(job["scratch"])


def _leave(scratch: str) -> NoReturn:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _import_mlflow() -> None:
    # The import makes no garbage, and collecting during it takes a good part of its time.
    gc.disable()
    import autoimb.output.tracking.sync  # noqa: F401

    gc.freeze()
    gc.enable()


def _follow(job: dict[str, Any], report: Report, signalled: Event, gone: Event) -> None:
    from autoimb.output.tracking.store import open_store
    from autoimb.output.tracking.sync import Sync

    sync = None
    while True:
        began = time.monotonic()
        was_final = signalled.is_set()
        try:
            if sync is None:
                sync = Sync(open_store(job["uri"], job["experiment"]), Path(job["run_dir"]), report)
            while not signalled.is_set():
                sync.follow(until=signalled.is_set)
                signalled.wait(_POLL)
            if gone.is_set():
                sync.abandon()
            else:
                sync.finish()
            return
        except Exception as error:
            # A second try is worth the wait only if the first was quick or the search goes on.
            if was_final or (signalled.is_set() and sync is None and time.monotonic() - began > _RETRY):
                raise
            # What the store holds is now unknown, so the next try starts by asking it.
            sync = None
            report(error=_cause(error))
            signalled.wait(_RETRY)


def _compare(job: dict[str, Any], report: Report) -> None:
    from autoimb.output.tracking.store import open_store
    from autoimb.output.tracking.sync import write_comparison

    write_comparison(open_store(job["uri"], job["experiment"]), report, **job["comparison"])


def _cause(error: BaseException) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    # MLflow wraps a network failure in several lines of urllib3's internals.
    if "timeout exception" in text or "timed out" in text:
        return "the server did not answer in time"
    if "NewConnectionError" in text or "NameResolutionError" in text or "Connection aborted" in text:
        return "the server cannot be reached"
    return text


if __name__ == "__main__":
    main()

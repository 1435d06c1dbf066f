"""Timing a process together with all that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float
    gib: float
    resident_gib: float
    """The peak of its memory, if that was watched. The second counts shared pages in every process."""
    printed: str
    said: str


def python(*words, env=None, memory=False):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        cpu = sum(os.times()[2:4])
        peak = np.zeros(2)
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=out, stderr=err, env=env)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                each = [p.memory_full_info() for p in [top, *top.children(recursive=True)]]
                peak = np.maximum(peak, np.sum([(used.pss, used.rss) for used in each], axis=0))
            time.sleep(0.25)
        code = process.wait()
        seconds = time.perf_counter() - start
        printed, said = (file.seek(0) or file.read() for file in (out, err))
    if code:
        raise click.ClickException(f"{words} failed: {said[-2000:]}")
    return Timing(seconds, sum(os.times()[2:4]) - cpu, *(peak / 2**30).tolist(), printed, said)


def command(*words, **options):
    return python("-m", "autoimb", *words, **options)


def script(*words, **options):
    return python(Path(__file__).with_name("plain.py"), *words, **options)


def seconds(call, *args, **more):
    begun = time.perf_counter()
    call(*args, **more)
    return time.perf_counter() - begun

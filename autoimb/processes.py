"""Processes of our own, and commands for the user to type. What differs between platforms is here."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # For Accelerate on macOS, which threadpoolctl cannot reach.
    "VECLIB_MAXIMUM_THREADS": "1",
}
_WINDOWS = os.name == "nt"


def command_line(words: Iterable[str]) -> str:
    """Quoted for this platform's shell."""
    shell = import_module("mslex" if _WINDOWS else "shlex")
    return " ".join(shell.quote(word) for word in words)


def spawn(module: str, defaults: Mapping[str, str] = {}, **options: Any) -> "subprocess.Popen[bytes]":
    """Runs a module's `serve` on one thread, out of reach of the terminal's Ctrl-C.

    `defaults` are environment variables that yield to the user's own. `options` go to `Popen`.
    """
    options.setdefault("stdin", subprocess.PIPE)
    options.setdefault("stdout", subprocess.PIPE)
    # -P keeps the working directory off the path.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {module} import serve; serve()"],
        env={**defaults, **environment()},
        start_new_session=not _WINDOWS,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def environment() -> dict[str, str]:
    """Our environment variables, for a process that is to use one thread."""
    return {**os.environ, **_ONE_THREAD}


def end(process: "subprocess.Popen[bytes]") -> None:
    """Kills it with its whole group, in case a plugin started processes of its own."""
    if not _WINDOWS and process.returncode is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def own_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """In a spawned process: the pipes from and to its parent, moved off the standard streams.

    What a library prints or reads then cannot touch them. On Windows, loading NumPy inspects standard input,
    and would wait for any thread that is reading it.
    """
    from_parent = os.fdopen(os.dup(0), "rb")
    to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return from_parent, to_parent

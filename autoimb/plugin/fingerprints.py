"""Bytes that change when a plugin's code does, so that a resumed search knows which trials to score again."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

import cloudpickle

from autoimb.plugin.blocks import Block
from autoimb.plugin.kinds import Method
from autoimb.plugin.registry import Origin, Registry


def fingerprints(registry: Registry, blocks: Sequence[Block]) -> Mapping[str, bytes]:
    """For each method and classifier. They cover autoimb's own code, LightGBM, and the `blocks` in use."""
    source = cache(_source)

    def of(declared: Method | Block, origin: Origin, home: str | None) -> bytes:
        if origin.module:
            return origin.version.encode() + source(origin.module.partition(".")[0])
        # What was passed from Python holds its code itself, or else names a module that does.
        return _pickled(declared) + (source(home) if home and home != "__main__" else b"")

    shared = source("autoimb") + _lightgbm()
    for block in blocks:
        shared += repr(block).encode() + of(block, registry.blocks[block.name].origin, type(block).__module__)
    found = {}
    for name, method in registry.everything().items():
        origin = Origin(method.provider, method.version, method.module)
        found[name] = shared + of(method, origin, getattr(method.function, "__module__", None))
    return found


def _lightgbm() -> bytes:
    """Its version, and whether it loads: without the system's OpenMP, another booster takes its place.

    Only its compiled library is tried, since the package imports scikit-learn, which takes a second.
    """
    package = metadata.distribution("lightgbm")
    try:
        for file in package.files or ():
            if file.name in ("lib_lightgbm.so", "lib_lightgbm.dylib", "lib_lightgbm.dll"):
                ctypes.CDLL(str(file.locate()))
    except OSError:
        return f"{package.version} does not load".encode()
    return package.version.encode()


def _pickled(declared: Method | Block) -> bytes:
    try:
        return bytes(cloudpickle.dumps(declared))
    except Exception:
        # It can still run without workers, but nothing tells whether it has changed.
        return os.urandom(8)


def _source(name: str) -> bytes:
    """A hash of a module's file, or of all files of a package."""
    module = sys.modules.get(name)
    files = [
        file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))
    ]
    if not files:
        files = [Path(getattr(module, "__file__", None) or "")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).digest()

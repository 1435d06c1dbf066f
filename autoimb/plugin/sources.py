"""Where plugins come from, and how the methods are got out of one."""

import difflib
import hashlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import cloudpickle
import pluggy

from autoimb.errors import InputError
from autoimb.plugin import hooks
from autoimb.plugin.kinds import KINDS, Method

HOOK = "autoimb_methods"


def built_in_modules() -> Iterator[ModuleType]:
    package = import_module("autoimb.methods")
    for found in pkgutil.iter_modules(package.__path__, "autoimb.methods."):
        module = import_module(found.name)
        if hasattr(module, HOOK):
            yield module


def files_at(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(file for file in path.glob("[!_.]*.py") if file.is_file())
        if not files:
            raise InputError(f"The plugin folder {path} holds no .py file; install a package with pip.")
        return files
    if not path.exists():
        raise InputError(f"There is no plugin file or folder {path}; check the path.")
    if path.suffix != ".py":
        raise InputError(f"The plugin {path} is not a .py file; give a Python file or a folder of them.")
    return [path]


def import_file(file: Path) -> tuple[ModuleType, str]:
    """The file as a module, and its version: `__version__`, or else a hash of its content."""
    source, place = file.read_bytes(), str(file.resolve())
    digest = hashlib.sha256(source).hexdigest()[:8]
    # Saved models name their classes by module, so this name must not depend on the folder.
    name = "autoimb_plugin_" + file.stem.replace(".", "_")
    module = sys.modules.get(name)
    # Running an unchanged file again would orphan the classes of models that are already fitted.
    if module is None or getattr(module, "_autoimb_source", None) != (place, digest):
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = place
        exec(compile(source, place, "exec"), vars(module))
        vars(module)["_autoimb_source"] = (place, digest)
        cloudpickle.register_pickle_by_value(module)
    return module, str(getattr(module, "__version__", digest))


def fingerprints(methods: Mapping[str, Method]) -> Iterator[tuple[str, bytes]]:
    """Per name, what changes with the method's code: its version, its file or package, and autoimb's own."""
    source = cache(_source)
    for name, method in methods.items():
        if method.module:
            own = method.version.encode() + source(method.module.partition(".")[0])
        else:
            # A method passed from Python holds its code itself, or else names a module that does.
            home = getattr(method.function, "__module__", None)
            own = _pickled(method) + (source(home) if home and home != "__main__" else b"")
        yield name, source("autoimb") + own


def _pickled(method: Method) -> bytes:
    try:
        return bytes(cloudpickle.dumps(method))
    except Exception:
        # It can still run without workers, but nothing tells whether it has changed.
        return os.urandom(8)


def _source(name: str) -> bytes:
    module = sys.modules.get(name)
    files = [f for folder in getattr(module, "__path__", ()) for f in sorted(Path(folder).rglob("*.py"))]
    files = files or [Path(getattr(module, "__file__", None) or "")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).digest()


def methods_of(plugin: object) -> list[Method]:
    # A manager each, because in a shared one a hook that raises takes the others' results with it.
    manager = pluggy.PluginManager("autoimb")
    manager.add_hookspecs(hooks)
    try:
        manager.register(plugin)
    except pluggy.PluginValidationError:
        raise _Misdeclared(f"{HOOK} takes no arguments; remove them", getattr(plugin, HOOK, None)) from None
    _check_hooks(manager, plugin)
    hook = getattr(plugin, HOOK, None)
    methods = []
    for returned in manager.hook.autoimb_methods():
        if not isinstance(returned, Iterable):
            raise _Misdeclared(f"{HOOK} must return a list; put brackets around its result", hook)
        methods += list(returned)
    if not methods:
        raise _Misdeclared(f"{HOOK} registers nothing; return a list with at least one method", hook)
    for method in methods:
        if not isinstance(method, KINDS):
            way = "wrap each method in autoimb.Sampler, Weighting, Ensemble, Classifier or adapt"
            raise _Misdeclared(f"{HOOK} returned a {type(method).__name__}; {way}", hook)
    return methods


def explain(error: BaseException) -> str:
    text = " ".join(str(error.msg if isinstance(error, SyntaxError) else error).split()).rstrip(".")
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def line_of(error: BaseException, file: Path) -> int:
    """The last line of `file` that the error passed through. A fault of the whole file is at line 1."""
    place = str(file.resolve())
    if isinstance(error, _Misdeclared):
        return error.line
    if isinstance(error, SyntaxError) and error.filename == place:
        return error.lineno or 1
    frames = traceback.walk_tb(error.__traceback__)
    return [1, *(line for frame, line in frames if frame.f_code.co_filename == place)][-1]


class _Misdeclared(InputError):
    def __init__(self, message: str, function: object = None) -> None:
        super().__init__(message)
        self.line: int = getattr(getattr(function, "__code__", None), "co_firstlineno", 1)


def _check_hooks(manager: pluggy.PluginManager, plugin: object) -> None:
    for name, caller in vars(manager.hook).items():
        for implementation in caller.get_hookimpls():
            if name != HOOK and not implementation.optionalhook:
                raise _Misdeclared(f"there is no hook {name}; rename it to {HOOK}", implementation.function)
    if manager.hook.autoimb_methods.get_hookimpls():
        return
    functions = [name for name in dir(plugin) if callable(getattr(plugin, name, None))]
    for name in difflib.get_close_matches(HOOK, functions, n=1, cutoff=0.75):
        rename = "" if name == HOOK else f" and rename it to {HOOK}"
        message = f"{name} is not marked as a hook; put @autoimb.hookimpl above it{rename}"
        raise _Misdeclared(message, getattr(plugin, name))
    raise _Misdeclared(f"it registers nothing; define {HOOK}() under @autoimb.hookimpl")

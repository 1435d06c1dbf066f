"""Where plugins come from, and how the methods and blocks are got out of one."""

import difflib
import hashlib
import inspect
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import pluggy

from autoimb.errors import InputError
from autoimb.plugin import hooks
from autoimb.plugin.blocks import Block
from autoimb.plugin.kinds import KINDS, NAME, Method

_METHODS = "autoimb_methods"
_FEATURES = "autoimb_features"
HOOKS = (_METHODS, _FEATURES)


def built_in_modules() -> Iterator[ModuleType]:
    for package in map(import_module, ("autoimb.methods", "autoimb.blocks")):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            module = import_module(found.name)
            if any(hasattr(module, hook) for hook in HOOKS):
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
    source = file.read_bytes()
    place = str(file.resolve())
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


def declared_by(plugin: object) -> list[Method | Block]:
    """What a module's hooks return."""
    # A manager each, because in a shared one a hook that raises takes the others' results with it.
    manager = pluggy.PluginManager("autoimb")
    manager.add_hookspecs(hooks)
    try:
        manager.register(plugin)
    except pluggy.PluginValidationError:
        functions = {name: getattr(plugin, name) for name in HOOKS if hasattr(plugin, name)}
        name = max(functions, key=lambda name: len(inspect.signature(functions[name]).parameters))
        raise _Misdeclared(f"{name} takes no arguments; remove them", functions[name]) from None
    _check_hooks(manager, plugin)

    methods = _returned(manager, plugin, _METHODS)
    for method in methods:
        if not isinstance(method, KINDS):
            way = "wrap each method in autoimb.Sampler, Weighting, Ensemble, Classifier or adapt"
            raise _Misdeclared(
                f"{_METHODS} returned a {type(method).__name__}; {way}", getattr(plugin, _METHODS)
            )
    blocks = _returned(manager, plugin, _FEATURES)
    for block in blocks:
        check_block(block, getattr(plugin, _FEATURES))
    if not methods and not blocks:
        name = next(name for name in HOOKS if getattr(manager.hook, name).get_hookimpls())
        wanted = "method" if name == _METHODS else "block"
        message = f"{name} registers nothing; return a list with at least one {wanted}"
        raise _Misdeclared(message, getattr(plugin, name))
    return methods + blocks


def check_block(block: object, hook: object = None) -> None:
    if isinstance(block, type):
        raise _Misdeclared(
            f"{_FEATURES} returned a class; return an instance, as in {block.__name__}()", hook
        )
    kind = type(block).__name__
    if not isinstance(block, Block):
        raise _Misdeclared(f"{_FEATURES} returned a {kind}; derive each block from autoimb.Block", hook)
    if not is_dataclass(block):
        raise _Misdeclared(f"{kind} has no fields to be saved; put @dataclass above it", hook)
    name = getattr(block, "name", None)
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise _Misdeclared(f'{kind} needs a name of letters, digits, _ and -, as in name = "mine"', hook)


def _returned(manager: pluggy.PluginManager, plugin: object, hook: str) -> list[Any]:
    found = []
    for returned in getattr(manager.hook, hook)():
        if not isinstance(returned, Iterable):
            raise _Misdeclared(
                f"{hook} must return a list; put brackets around its result", getattr(plugin, hook)
            )
        found += list(returned)
    return found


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
    lines = [line for frame, line in frames if frame.f_code.co_filename == place]
    return lines[-1] if lines else 1


class _Misdeclared(InputError):
    def __init__(self, message: str, function: object = None) -> None:
        super().__init__(message)
        self.line: int = getattr(getattr(function, "__code__", None), "co_firstlineno", 1)


def _check_hooks(manager: pluggy.PluginManager, plugin: object) -> None:
    marked = []
    for name, caller in vars(manager.hook).items():
        for implementation in caller.get_hookimpls():
            if name in HOOKS:
                marked.append(name)
            elif not implementation.optionalhook:
                near = difflib.get_close_matches(name, HOOKS, n=1, cutoff=0.75) or [_METHODS]
                message = f"there is no hook {name}; rename it to {near[0]}"
                raise _Misdeclared(message, implementation.function)
    functions = [name for name in dir(plugin) if callable(getattr(plugin, name, None)) and name not in marked]
    for name in functions:
        # Beside a hook that works, only an exact name is surely meant as another.
        for meant in difflib.get_close_matches(name, HOOKS, n=1, cutoff=1 if marked else 0.75):
            rename = "" if name == meant else f" and rename it to {meant}"
            message = f"{name} is not marked as a hook; put @autoimb.hookimpl above it{rename}"
            raise _Misdeclared(message, getattr(plugin, name))
    if not marked:
        raise _Misdeclared(
            f"it registers nothing; define {_METHODS}() or {_FEATURES}() under @autoimb.hookimpl"
        )

"""All the methods and classifiers that a run may use."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points, version
from pathlib import Path

from autoimb.errors import InputError
from autoimb.plugin import sources
from autoimb.plugin.kinds import ALWAYS_TRUSTED, KINDS, Classifier, Ensemble, Method, Sampler, Weighting

Plugins = Sequence[str | Path | Method]


@dataclass(frozen=True)
class Registry:
    methods: dict[str, Sampler | Weighting | Ensemble]
    classifiers: dict[str, Classifier]
    problems: tuple[str, ...] = ()
    """One sentence for each installed plugin that was skipped."""

    def method(self, name: str) -> Sampler | Weighting | Ensemble:
        if name in self.classifiers:
            raise InputError(f"{name!r} is a classifier, not a method; `autoimb methods` lists both.")
        if name not in self.methods:
            raise _unknown("method", name, self.methods)
        return self.methods[name]

    def classifier(self, name: str) -> Classifier:
        if name in self.methods:
            raise InputError(f"{name!r} is a method, not a classifier; `autoimb methods` lists both.")
        if name not in self.classifiers:
            raise _unknown("classifier", name, self.classifiers)
        return self.classifiers[name]

    def everything(self) -> dict[str, Method]:
        return {**self.methods, **self.classifiers}

    def named(self, name: str) -> Method:
        """A method or a classifier."""
        if name not in self.everything():
            raise _unknown("method or classifier", name, self.everything())
        return self.everything()[name]

    def stored_types(self) -> list[str]:
        """The dotted names of the classes that a model file may hold, besides those that skops trusts."""
        return sorted(set(ALWAYS_TRUSTED).union(*(m.stored_types for m in self.everything().values())))


def load_registry(plugins: Plugins = ()) -> Registry:
    """The built-ins, then the installed plugins, then the given files, folders and methods."""
    found: dict[str, Method] = {}
    ours = version("autoimb")
    for module in sources.built_in_modules():
        found = _joined(found, sources.methods_of(module), "autoimb", ours)
    found, problems = _with_installed(found)
    files: dict[str, Path] = {}
    for plugin in [plugins] if isinstance(plugins, str | Path | Method) else plugins:
        if isinstance(plugin, KINDS):
            found = _joined(found, [plugin], plugin.provider or _home(plugin), plugin.version)
        elif isinstance(plugin, str | Path):
            for file in sources.files_at(Path(plugin).expanduser()):
                if _is_new(file, files):
                    found = _with_file(found, file)
        else:
            raise InputError(f"A plugin is a path or a method such as autoimb.Sampler(...), not {plugin!r}.")
    return Registry(
        {name: m for name, m in found.items() if isinstance(m, Sampler | Weighting | Ensemble)},
        {name: m for name, m in found.items() if isinstance(m, Classifier)},
        tuple(problems),
    )


def _with_installed(found: dict[str, Method]) -> tuple[dict[str, Method], list[str]]:
    problems = []
    for point in sorted(entry_points(group="autoimb"), key=lambda point: (point.name, point.value)):
        provider, release = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        try:
            found = _joined(found, sources.methods_of(point.load()), provider, release)
        except (Exception, SystemExit) as error:
            problems.append(f"Skipped the installed plugin {provider}: {sources.explain(error)}.")
    return found, problems


def _with_file(found: dict[str, Method], file: Path) -> dict[str, Method]:
    try:
        module, release = sources.import_file(file)
        return _joined(found, sources.methods_of(module), file.name, release)
    except (Exception, SystemExit) as error:
        line = sources.line_of(error, file)
        raise InputError(f"Plugin {file}, line {line}: {sources.explain(error)}.") from error


def _is_new(file: Path, seen: dict[str, Path]) -> bool:
    if file.name not in seen:
        seen[file.name] = file
        return True
    if not file.samefile(seen[file.name]):
        raise InputError(f"The plugins {seen[file.name]} and {file} have the same file name; rename one.")
    return False


def _joined(
    found: Mapping[str, Method], methods: Iterable[Method], provider: str, release: str
) -> dict[str, Method]:
    joined = dict(found)
    for method in methods:
        if method.name in joined:
            raise InputError(
                f"The name {method.name!r} is already taken by {joined[method.name].provider}; "
                f"give the {method.kind} from {provider} another name."
            )
        joined[method.name] = replace(method, provider=provider, version=release)
    return joined


def _home(method: Method) -> str:
    return getattr(method.function, "__module__", None) or "Python"


def _unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    near = difflib.get_close_matches(str(name).lower(), list(known))
    hint = f"did you mean {' or '.join(near)}? " if near else ""
    return InputError(f"There is no {what} {name!r}; {hint}`autoimb methods` lists them all.")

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
        return self.methods[self._checked(name, "method", self.methods)]

    def classifier(self, name: str) -> Classifier:
        return self.classifiers[self._checked(name, "classifier", self.classifiers)]

    def everything(self) -> dict[str, Method]:
        return {**self.methods, **self.classifiers}

    def named(self, name: str) -> Method:
        return self.everything()[self._checked(name, "method or classifier", self.everything())]

    def _checked(self, name: str, what: str, known: Mapping[str, Method]) -> str:
        if name in known:
            return name
        if name in self.everything():
            other = "method" if name in self.methods else "classifier"
            raise InputError(f"{name!r} is a {other}, not a {what}; `autoimb methods` lists both.")
        near = difflib.get_close_matches(str(name).lower(), list(known))
        hint = f"did you mean {' or '.join(near)}? " if near else ""
        raise InputError(f"There is no {what} {name!r}; {hint}`autoimb methods` lists them all.")

    def stored_types(self) -> list[str]:
        """The dotted names of the classes that a model file may hold, besides those that skops trusts."""
        return sorted(set(ALWAYS_TRUSTED).union(*(m.stored_types for m in self.everything().values())))


def load_registry(plugins: Plugins = ()) -> Registry:
    """The built-ins, then the installed plugins, then the given files, folders and methods."""
    found: dict[str, Method] = {}
    ours = version("autoimb")
    for module in sources.built_in_modules():
        found = _joined(found, sources.methods_of(module), "autoimb", ours, module.__name__)
    found, problems = _with_installed(found)
    files: dict[str, Path] = {}
    for plugin in [plugins] if isinstance(plugins, str | Path | Method) else plugins:
        if isinstance(plugin, KINDS):
            home = getattr(plugin.function, "__module__", None) or "Python"
            found = _joined(found, [plugin], plugin.provider or home, plugin.version, "")
        elif isinstance(plugin, str | Path):
            for file in sources.files_at(Path(plugin).expanduser()):
                if (twin := files.setdefault(file.name, file)) is file:
                    found = _with_file(found, file)
                elif not file.samefile(twin):
                    raise InputError(f"The plugins {twin} and {file} have the same file name; rename one.")
        else:
            raise InputError(f"A plugin is a path or a method such as autoimb.Sampler(...), not {plugin!r}.")
    methods = {name: m for name, m in found.items() if isinstance(m, Sampler | Weighting | Ensemble)}
    return Registry(methods, {n: m for n, m in found.items() if isinstance(m, Classifier)}, tuple(problems))


def _with_installed(found: dict[str, Method]) -> tuple[dict[str, Method], list[str]]:
    problems = []
    for point in sorted(entry_points(group="autoimb"), key=lambda point: (point.name, point.value)):
        provider, release = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        try:
            found = _joined(found, sources.methods_of(point.load()), provider, release, point.module)
        except (Exception, SystemExit) as error:
            problems.append(f"Skipped the installed plugin {provider}: {sources.explain(error)}.")
    return found, problems


def _with_file(found: dict[str, Method], file: Path) -> dict[str, Method]:
    try:
        module, release = sources.import_file(file)
        return _joined(found, sources.methods_of(module), file.name, release, module.__name__)
    except (Exception, SystemExit) as error:
        line = sources.line_of(error, file)
        raise InputError(f"Plugin {file}, line {line}: {sources.explain(error)}.") from error


def _joined(
    found: Mapping[str, Method], methods: Iterable[Method], provider: str, release: str, module: str
) -> dict[str, Method]:
    joined = dict(found)
    for method in methods:
        if method.name in joined:
            raise InputError(
                f"The name {method.name!r} is already taken by {joined[method.name].provider}; "
                f"give the {method.kind} from {provider} another name."
            )
        joined[method.name] = replace(method, provider=provider, version=release, module=module)
    return joined

"""All the methods, classifiers and blocks of features that a run may use."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points, version
from pathlib import Path

from autoimb.errors import InputError
from autoimb.plugin import sources
from autoimb.plugin.blocks import Block
from autoimb.plugin.kinds import ALWAYS_TRUSTED, KINDS, Classifier, Ensemble, Method, Sampler, Weighting
from autoimb.plugin.space import Choice, Float, Int

Plugins = Sequence[str | Path | Method | Block]


@dataclass(frozen=True)
class Origin:
    provider: str
    version: str
    module: str
    """Empty for what was passed from Python."""


@dataclass(frozen=True)
class ProvidedBlock:
    block: Block
    origin: Origin


@dataclass
class Registry:
    methods: dict[str, Sampler | Weighting | Ensemble] = field(default_factory=dict)
    classifiers: dict[str, Classifier] = field(default_factory=dict)
    blocks: dict[str, ProvidedBlock] = field(default_factory=dict)
    """These have names of their own, which a method may have too."""
    problems: list[str] = field(default_factory=list)
    """One sentence for each installed plugin that was skipped."""

    def method(self, name: str) -> Sampler | Weighting | Ensemble:
        if name in self.classifiers:
            raise InputError(f"{name!r} is a classifier, not a method; `autoimb methods` lists both.")
        return self.methods[_known(name, "method", self.methods)]

    def classifier(self, name: str) -> Classifier:
        if name in self.methods:
            raise InputError(f"{name!r} is a method, not a classifier; `autoimb methods` lists both.")
        return self.classifiers[_known(name, "classifier", self.classifiers)]

    def everything(self) -> dict[str, Method]:
        """The methods and the classifiers."""
        return {**self.methods, **self.classifiers}

    def labelled_parameters(self) -> dict[str, Int | Float]:
        """The methods' numeric parameters that have a label, once for each name."""
        return {
            name: parameter
            for method in self.methods.values()
            for name, parameter in method.space.items()
            if not isinstance(parameter, Choice) and parameter.label
        }

    def named(self, name: str) -> Method:
        return self.everything()[_known(name, "method or classifier", self.everything())]

    def provided(self, name: str) -> Method | ProvidedBlock:
        known: dict[str, Method | ProvidedBlock] = {**self.blocks, **self.everything()}
        return known[_known(name, "method, classifier or block", known)]

    def configured(self, choice: str) -> Method | Block:
        """What is called NAME, or the block that NAME=VALUE asks for."""
        found = self.provided(choice.partition("=")[0])
        return self._block(choice) if isinstance(found, ProvidedBlock) else found

    def chosen_blocks(self, added: Collection[str] = (), removed: Collection[str] = ()) -> list[Block]:
        """The default ones, with those `added` as NAME or NAME=VALUE, and without those `removed`."""
        named = {block.name: block for block in map(self._block, added)}
        for name in removed:
            if _known(name, "block", self.blocks) in named:
                raise InputError(f"The block {name} is in both --features and --no-features; choose one.")
        return [
            named.get(name, provided.block)
            for name, provided in self.blocks.items()
            if name in named or (provided.block.by_default and name not in removed)
        ]

    def stored_types(self) -> list[str]:
        """The dotted names of the classes that a model file may hold, besides those that skops trusts."""
        listed = (method.stored_types for method in self.everything().values())
        return sorted(set(ALWAYS_TRUSTED).union(*listed))

    def add(self, declared: Sequence[Method | Block], origin: Origin) -> None:
        """All that one plugin provides, or none of it if a name is taken."""
        methods = [each for each in declared if not isinstance(each, Block)]
        blocks = [each for each in declared if isinstance(each, Block)]
        _require_free(methods, {name: method.provider for name, method in self.everything().items()}, origin)
        _require_free(blocks, {name: each.origin.provider for name, each in self.blocks.items()}, origin)
        for method in methods:
            method = replace(method, provider=origin.provider, version=origin.version, module=origin.module)
            if isinstance(method, Classifier):
                self.classifiers[method.name] = method
            else:
                assert isinstance(method, Sampler | Weighting | Ensemble)
                self.methods[method.name] = method
        for block in blocks:
            self.blocks[block.name] = ProvidedBlock(block, origin)

    def _block(self, choice: str) -> Block:
        name, equals, value = (part.strip() for part in choice.partition("="))
        return self.blocks[_known(name, "block", self.blocks)].block.configured(value if equals else None)


def load_registry(plugins: Plugins = ()) -> Registry:
    """The built-ins, then the installed plugins, then the given files, folders, methods and blocks."""
    registry = Registry()
    ours = version("autoimb")
    for module in sources.built_in_modules():
        registry.add(sources.declared_by(module), Origin("autoimb", ours, module.__name__))
    _add_installed(registry)
    files: dict[str, Path] = {}
    if isinstance(plugins, str | Path | Method | Block):
        plugins = [plugins]
    for plugin in plugins:
        if isinstance(plugin, KINDS):
            home = getattr(plugin.function, "__module__", None) or "Python"
            registry.add([plugin], Origin(plugin.provider or home, plugin.version, ""))
        elif isinstance(plugin, Block):
            sources.check_block(plugin)
            registry.add([plugin], Origin(type(plugin).__module__, "", ""))
        elif isinstance(plugin, str | Path):
            for file in sources.files_at(Path(plugin).expanduser()):
                if file.name not in files:
                    files[file.name] = file
                    _add_file(registry, file)
                elif not file.samefile(twin := files[file.name]):
                    raise InputError(f"The plugins {twin} and {file} have the same file name; rename one.")
        else:
            raise InputError(
                f"A plugin is a path, a block or a method such as autoimb.Sampler(...), not {plugin!r}."
            )
    return registry


def _add_installed(registry: Registry) -> None:
    for point in sorted(entry_points(group="autoimb"), key=lambda point: (point.name, point.value)):
        origin = Origin(point.name, "", point.module)
        if point.dist:
            origin = Origin(point.dist.name, point.dist.version, point.module)
        try:
            registry.add(sources.declared_by(point.load()), origin)
        except (Exception, SystemExit) as error:
            registry.problems.append(
                f"Skipped the installed plugin {origin.provider}: {sources.explain(error)}."
            )


def _add_file(registry: Registry, file: Path) -> None:
    try:
        module, release = sources.import_file(file)
        registry.add(sources.declared_by(module), Origin(file.name, release, module.__name__))
    except (Exception, SystemExit) as error:
        line = sources.line_of(error, file)
        raise InputError(f"Plugin {file}, line {line}: {sources.explain(error)}.") from error


def _require_free(declared: Iterable[Method | Block], providers: dict[str, str], origin: Origin) -> None:
    """`providers` says who has each name so far."""
    for each in declared:
        if each.name in providers:
            kind = "block" if isinstance(each, Block) else each.kind
            raise InputError(
                f"The name {each.name!r} is already taken by {providers[each.name]}; "
                f"give the {kind} from {origin.provider} another name."
            )
        providers[each.name] = origin.provider


def _known(name: str, what: str, known: Mapping[str, object]) -> str:
    if name in known:
        return name
    near = difflib.get_close_matches(str(name).lower(), list(known))
    hint = f"did you mean {' or '.join(near)}? " if near else ""
    raise InputError(f"There is no {what} {name!r}; {hint}`autoimb methods` lists them all.")

"""The model file: a zip archive of autoimb's own parts, in which skops stores what a plugin fitted."""

import json
import warnings
from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from autoimb.blocks.built_in import autoimb_features
from autoimb.errors import InputError
from autoimb.model.model import Model
from autoimb.model.privacy import holds_rows
from autoimb.plugin.block_storage import block_from
from autoimb.plugin.blocks import Block
from autoimb.plugin.registry import Plugins, Registry, load_registry
from autoimb.runs.migrations import models as migrations
from autoimb.runs.parts import ArchiveWriter, Part, built, read_parts, read_schema
from autoimb.runs.records import FORMAT, require_format
from autoimb.runs.self_test import SelfTest
from autoimb.runs.skops_entries import FOREIGN, skops_entries
from autoimb.schema.schema import Schema

_ABOUT = "autoimb.json"
_PARTS = "model.json"


class _UndatedArchive(ZipFile):
    """An entry that is opened by its name is dated 1980, where `writestr` would give it today's date."""

    def writestr(self, zinfo_or_arcname: Any, data: Any, *_: Any, **__: Any) -> None:
        with self.open(zinfo_or_arcname, "w", force_zip64=True) as entry:
            entry.write(data.encode() if isinstance(data, str) else data)


def save_model(model: Model, file: Path) -> None:
    """Equal models give equal bytes."""
    test = SelfTest.of(model)
    writer = ArchiveWriter([model, test.probabilities, test.prepared])
    about = {"format": FORMAT, "scikit-learn": version("scikit-learn"), "holds_rows": holds_rows(model)}
    foreign = skops_entries(writer.foreign) if writer.foreign else {}
    with _UndatedArchive(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in foreign.items():
            archive.writestr(name, content)
        archive.writestr(_ABOUT, json.dumps(about))
        writer.write(archive, _PARTS)


def about_model(file: Path) -> dict[str, Any]:
    """What the file says of itself, before anything in it is loaded."""
    with ZipFile(file) as archive:
        about: dict[str, Any] = json.loads(archive.read(_ABOUT))
    require_format(about["format"], file)
    return about


def load_model(file: Path, plugins: Plugins = ()) -> Model:
    trouble = "is damaged or is not an autoimb model"
    try:
        about = about_model(file)
        if about["scikit-learn"] != (ours := version("scikit-learn")):
            trouble = f"was saved with scikit-learn {about['scikit-learn']} and does not work with {ours}"
        reader = _Reader(file, plugins)
        if about["format"] < FORMAT:
            return migrations.older_model(file, about, reader.trusted)
        with ZipFile(file) as archive:
            model, probabilities, prepared = read_parts(archive, _PARTS, reader.build)
        return SelfTest(probabilities, prepared).passed(model)
    except InputError:
        raise
    except Exception as error:
        remedy = "`autoimb rebuild RUN_DIR FILE` fits it again without a search"
        raise InputError(f"{file} {trouble} ({error}); {remedy}.") from error


def load_schema(file: Path) -> Schema:
    """For the sake of the side tables that it carries."""
    try:
        with ZipFile(file) as archive:
            return read_schema(archive, _PARTS)
    except (OSError, BadZipFile, KeyError, ValueError) as error:
        raise InputError(
            f"{file} held this refit's side tables, and is damaged ({error}); refit anew."
        ) from error


class _Reader:
    """It loads the plugins only for a model that needs one."""

    def __init__(self, file: Path, plugins: Plugins) -> None:
        self._file = file
        self._plugins = plugins

    def build(self, part: Part) -> Any:
        if part["part"] == "foreign":
            return self._foreign[part["number"]]
        if part["part"] == "Block":
            return block_from(type(self._block(part["name"])), part["fields"])
        return built(part)

    def trusted(self, data: bytes, also: Sequence[str] = ()) -> Any:
        """What skops stored, if all its types are known or are among those `also` named."""
        import skops.io

        trusted = [*self._registry.stored_types(), *also]
        if strangers := sorted(set(skops.io.get_untrusted_types(data=data)) - set(trusted)):
            raise InputError(
                f"{self._file} holds types outside the trusted list ({', '.join(strangers)}); if they are a "
                "plugin's, install it or pass it with --plugins, and list them in its `stores`."
            )
        # The self-test settles whether another version of scikit-learn matters.
        with warnings.catch_warnings(action="ignore"):
            return skops.io.loads(data, trusted=trusted)

    @cached_property
    def _registry(self) -> Registry:
        return load_registry(self._plugins)

    @cached_property
    def _foreign(self) -> list[Any]:
        return list(self.trusted(self._file.read_bytes())[FOREIGN])

    def _block(self, name: str) -> Block:
        ours = {block.name: block for block in [*autoimb_features(), *migrations.RETIRED_BLOCKS]}
        if name in ours:
            return ours[name]
        if name not in self._registry.blocks:
            raise InputError(
                f"{self._file} needs the block of features {name!r}; install its plugin or pass it with "
                "--plugins."
            )
        return self._registry.blocks[name].block

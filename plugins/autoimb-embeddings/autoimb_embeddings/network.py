"""A sentence-embedding model in ONNX form: where it comes from, and running it on the CPU."""

import hashlib
import json
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from autoimb import InputError

_FOLDER_VARIABLE = "AUTOIMB_EMBEDDINGS_FOLDER"
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_FILES = [*_NETWORKS, *(f"{name}_data" for name in _NETWORKS), _TOKENIZER, _POOLING]
_MAX_TOKENS = 256
_MAX_LETTERS = 20 * _MAX_TOKENS
"""More would be cut off anyway, and need not be split into tokens first."""
_BATCH = 16
_MANY_TEXTS = 1000


@dataclass(frozen=True)
class Source:
    """What a saved model keeps in place of the network, which is too large to store in each."""

    name: str
    """On the hub, or else the path of a folder."""
    revision: str | None
    """The hub's commit, or None for a folder."""
    checksum: str

    @classmethod
    def named(cls, name: str) -> Self:
        folder = Path(name).expanduser()
        if folder.is_dir():
            return cls(str(folder.resolve()), None, _checksum(folder))
        folder = _from_hub(name)
        return cls(name, folder.name, _checksum(folder))

    def folder(self) -> Path:
        if given := os.environ.get(_FOLDER_VARIABLE):
            folder = Path(given)
        elif self.revision:
            folder = _from_hub(self.name, self.revision)
        else:
            folder = Path(self.name)
        if not folder.is_dir() or _checksum(folder) != self.checksum:
            raise InputError(
                f"{folder} does not hold the embedding model that was used in training, {self.name}; "
                f"set {_FOLDER_VARIABLE} to a folder that does."
            )
        return folder


class Network:
    def __init__(self, folder: Path) -> None:
        import joblib
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        # Within a container's quota, which ONNX Runtime does not see.
        options.intra_op_num_threads = joblib.cpu_count()
        self._session = onnxruntime.InferenceSession(_network_file(folder), options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        self._by_first_token = pooling.get("pooling_mode_cls_token", False)
        self._dimensions = self._pooled(["a"]).shape[1]

    def embed(self, texts: Any) -> Any:
        """Rows by dimensions. Each row has a length of 1, except that an empty text gets zeros."""
        from rich.console import Console
        from rich.progress import track

        starts = [text.strip()[:_MAX_LETTERS] for text in texts]
        # Texts of like length go together, since a batch is padded to its longest.
        different = sorted(set(starts) - {""}, key=lambda text: (len(text), text))
        vectors = np.zeros((len(different) + 1, self._dimensions), np.float32)
        is_quiet = len(different) < _MANY_TEXTS or not sys.stderr.isatty()
        batches = range(0, len(different), _BATCH)
        for first in track(
            batches, "Embedding", console=Console(stderr=True), transient=True, disable=is_quiet
        ):
            batch = different[first : first + _BATCH]
            vectors[first : first + len(batch)] = self._pooled(batch)
        places = {text: place for place, text in enumerate([*different, ""])}
        return vectors[[places[text] for text in starts]]

    def _pooled(self, texts: list[str]) -> Any:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        lengths = np.array([len(own) for own in tokens])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        offered = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {each.name: offered[each.name] for each in self._session.get_inputs()}
        by_token = self._session.run(None, inputs)[0]
        pooled = by_token[:, 0] if self._by_first_token else np.sum(by_token * mask[..., None], axis=1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@cache
def load_network(source: Source) -> Network:
    return Network(source.folder())


def _from_hub(name: str, revision: str | None = None) -> Path:
    """A `revision` that is in the hub's local cache needs no network."""
    from huggingface_hub import snapshot_download

    if revision:
        try:
            return Path(
                snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True)
            )
        except OSError:
            pass
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{name!r} is no folder, and could not be fetched from the Hugging Face hub ({cause}); "
            "check the name and the connection."
        ) from error


def _network_file(folder: Path) -> Path:
    for name in _NETWORKS:
        if (folder / name).is_file() and (folder / _TOKENIZER).is_file():
            return folder / name
    raise InputError(
        f"The embedding model in {folder} needs {_TOKENIZER} and {' or '.join(_NETWORKS)}; "
        "choose one in ONNX form, such as Xenova/all-MiniLM-L6-v2."
    )


def _checksum(folder: Path) -> str:
    digests = []
    for file in (_network_file(folder), folder / _TOKENIZER):
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest()[:16])
    return "".join(digests)

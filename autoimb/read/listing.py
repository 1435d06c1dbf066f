"""Which of the files in a folder or an archive are tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from autoimb.errors import InputError

START_BYTES = 2**16
"""So much of a file is examined, if its name does not tell whether it is a table."""
_PACKING = re.compile(r"\.(gz|bz2|xz)$")
_TABLE = re.compile(
    r"\.(csv|tsv|xlsx?|parquet|pq|arff|data?|jsonl|ndjson|dta|z?sav|por|sas7bdat|xpt|sqlite3?)$"
)
_NO_TABLE = re.compile(
    r"^(readme|licen[cs]e|(md5|sha\d+)sums?|checksums?|manifest)(\.txt)?$|^(thumbs\.db|desktop\.ini|mlflow\.db)$"
    r"|\.(crc|md5|sha\d*|md|rst|pdf|html?|docx?|png|jpe?g|svg|names|ya?ml|py|r|do|sps|sas|sas7bcat)$"
    r"|-(wal|shm|journal)$"
)
_OWN_FOLDERS = ("autoimb-runs", "mlruns")
_VERSION_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
"""Of Delta Lake, Hudi and Iceberg."""
_JSON_ROWS = re.compile(rb'\s*(\[\s*\{|\{".*\}\s*\n\{")')
_KEY = re.compile(r"([^=]+)=(.*)")
_EMPTY_KEY = "__HIVE_DEFAULT_PARTITION__"


def tables_among(paths: Sequence[str], start_of: Callable[[str], bytes]) -> list[str]:
    """Without hidden files, checksums and documents. `start_of` gives the first bytes of a file."""
    files = [path for path in paths if not _is_aside(PurePosixPath(path))]
    # Hadoop's markers start with an underscore, but so may the name of a table that stands alone.
    files = [path for path in files if not _name(path).startswith("_")] or files
    kinds = set()
    for path in files:
        kind = _kind(path)
        if kind not in kinds and (_TABLE.match(kind) or _has_rows(start_of(path), kind)):
            kinds.add(kind)
    # A file that is named like the tables is never passed over, so one that is damaged gets its error.
    return [path for path in files if _kind(path) in kinds] or files


def _name(path: str) -> str:
    return _PACKING.sub("", PurePosixPath(path).name.lower())


def _kind(path: str) -> str:
    return PurePosixPath(_name(path)).suffix


def _is_aside(path: PurePosixPath) -> bool:
    return path.name.startswith((".", "~$")) or bool(_NO_TABLE.search(path.name.lower()))


def _has_rows(start: bytes, kind: str) -> bool:
    """Whether it holds JSON rows, or lines that all have the same number of some separator."""
    if b"\0" in start:
        # It may be packed, or UTF-16.
        return kind in ("", ".txt", ".json")
    if _JSON_ROWS.match(start):
        return True
    lines = [line for line in start.splitlines()[:-1] if line.strip()]
    if len(lines) < 2:
        return False
    for separator in (b",", b";", b"\t", b"|", None):
        widths = {len(re.sub(rb'"[^"]*"', b"x", line).split(separator)) for line in lines}
        if len(widths) == 1 and widths != {1}:
            return True
    return False


def tables_in(folder: Path) -> list[Path]:
    """Those in its subfolders too, in the order of their names, with part-2 before part-10."""
    if any(next(folder.glob(log), None) for log in _VERSION_LOGS):
        raise InputError(
            f"{folder} is a Delta Lake, Hudi or Iceberg table, whose files hold deleted rows too; "
            "export it as plain Parquet."
        )
    paths = [file.relative_to(folder).as_posix() for file in _files_in(folder, set())]

    def start_of(path: str) -> bytes:
        with (folder / path).open("rb") as file:
            return file.read(START_BYTES)

    tables = tables_among(sorted(paths, key=_natural_order), start_of)
    if not tables:
        raise InputError(f"The folder {folder} holds no table; check the path.")
    return [folder / path for path in tables]


def _files_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Spark leaves an empty file for a task without rows, and a link may lead in a circle."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for entry in folder.iterdir():
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            if entry.stat().st_size:
                yield entry
        elif _may_hold_tables(entry):
            yield from _files_in(entry, visited)


def _may_hold_tables(folder: Path) -> bool:
    if _KEY.fullmatch(folder.name):
        return True
    is_own = folder.name in _OWN_FOLDERS or (folder / "run.json").exists()
    return not is_own and not folder.name.startswith("_")


def _natural_order(path: str) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def partition_keys(file: Path) -> dict[str, str | None]:
    """Of the folders such as year=2024/month=1 that a file lies directly in."""
    keys: dict[str, str | None] = {}
    for folder in file.parent.parts:
        if found := _KEY.fullmatch(folder):
            keys[unquote(found[1])] = None if found[2] == _EMPTY_KEY else unquote(found[2])
        else:
            keys = {}
    return keys

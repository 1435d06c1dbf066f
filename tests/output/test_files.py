from pathlib import Path

import pytest

from autoimb.errors import RunError
from autoimb.output.files import atomic, new_folder


def test_commands_started_in_one_second_get_their_own_folders():
    assert len({new_folder("table") for _ in range(5)}) == len(list(Path("autoimb-runs").iterdir())) == 5


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    def write_half():
        with atomic(Path("kept.txt")) as temporary:
            temporary.write_text("half")
            raise OSError("No space left on device")

    Path("kept.txt").write_text("old")
    with pytest.raises(RunError, match="No space left"):
        write_half()
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"kept.txt": "old"}

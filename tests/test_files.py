import os
from pathlib import Path

import pytest

from autoimb.errors import RunError
from autoimb.files import atomic, new_folder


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


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode):
    Path("kept.txt").touch()
    Path("kept.txt").chmod(mode)
    Path("link.txt").symlink_to("kept.txt")
    with atomic(Path("link.txt")) as temporary:
        temporary.write_text("new")
        assert not temporary.stat().st_mode & 0o077
    assert (Path("kept.txt").stat().st_mode & 0o777, Path("kept.txt").read_text()) == (mode, "new")


def test_a_new_file_follows_the_umask():
    umask = os.umask(0)
    os.umask(umask)
    with atomic(Path("new.txt")) as temporary:
        temporary.write_text("new")
    assert Path("new.txt").stat().st_mode & 0o777 == 0o666 & ~umask

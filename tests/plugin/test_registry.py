import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cloudpickle
import pytest

from autoimb import InputError, Sampler
from autoimb.plugin.registry import load_registry

GOOD = """import autoimb

def same(X, y, rng):
    return X, y

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("same", same)]
"""


def write(name, text=GOOD, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding=encoding)
    return path


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a distribution out as pip does."""

    def lay_out(name, text):
        module = name.replace("-", "_")
        write(f"site/{module}.py", text)
        write(f"site/{module}-2.5.dist-info/METADATA", f"Name: {name}\nVersion: 2.5\n")
        write(f"site/{module}-2.5.dist-info/entry_points.txt", f"[autoimb]\nshared = {module}\n")
        monkeypatch.syspath_prepend(tmp_path / "site")

    return lay_out


def test_built_ins_carry_our_name_and_version():
    registry = load_registry()
    for method in (registry.method("smote"), registry.classifier("svm")):
        assert (method.provider, method.version) == ("autoimb", version("autoimb"))


def test_nothing_loads_from_the_working_directory():
    write("mine.py")
    write("plugins/mine.py")
    assert "same" not in load_registry().methods


def test_a_files_version_follows_its_content():
    first = load_registry([write("mine.py")]).method("same")
    assert first.provider == "mine.py"
    assert load_registry(["mine.py"]).method("same").function is first.function
    assert load_registry([write("mine.py", GOOD + "# edited\n")]).method("same").version != first.version
    assert load_registry([write("mine.py", GOOD + "__version__ = '3'\n")]).method("same").version == "3"


def test_a_folder_gives_its_public_files_once():
    write("some/mine.py", GOOD.replace("\n", "\r\n"), encoding="utf-8-sig")
    write("some/_scratch.py", "raise SystemExit")
    assert "same" in load_registry(["some", "some/mine.py"]).methods


def test_a_method_object_is_a_plugin():
    assert load_registry([Sampler("same", lambda X, y, rng: (X, y))]).method("same").provider == __name__


def test_a_drop_in_runs_in_a_process_without_its_file():
    method = load_registry([write("mine.py")]).method("same")
    Path("mine.py").unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).function(1, 2, None))"
    done = subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(method), capture_output=True)
    assert done.stdout.strip() == b"(1, 2)", done.stderr


def test_a_stored_class_keeps_its_name_when_the_file_moves():
    text = GOOD.replace('Sampler("same", same)', 'Classifier("same", same, stores=[Mine, "a.B"])')
    for folder in ("here", "there"):
        registry = load_registry([write(f"{folder}/mine.py", text + "class Mine: ...\n")])
        assert {"autoimb_plugin_mine.Mine", "a.B"} <= set(registry.stored_types())


@pytest.mark.parametrize(
    ("old", "new", "line", "advice"),
    [
        ("rng):", "rng)", 3, "SyntaxError"),
        ("import autoimb", "import absent_library", 1, "No module named 'absent_library'"),
        ("import autoimb", "import sys\nsys.exit(3)", 2, "SystemExit"),
        ("def autoimb_methods", "def autoimb_method", 6, "rename it to autoimb_methods"),
        ("@autoimb.hookimpl\n", "", 6, "put @autoimb.hookimpl above it."),
        ("@autoimb.hookimpl\ndef autoimb_methods", "def autoimb_metods", 6, "above it and rename it"),
        ("autoimb_methods()", "autoimb_methods(config)", 6, "takes no arguments"),
        ('[autoimb.Sampler("same", same)]', "[]", 6, "registers nothing"),
        ("return [autoimb", "[autoimb", 6, "registers nothing"),
        ('[autoimb.Sampler("same", same)]', 'autoimb.Sampler("same", same)', 6, "brackets"),
        ('autoimb.Sampler("same", same)', "same", 6, "wrap each method"),
        ('"same", same', '"same", sane', 8, "NameError"),
        ('"same", same', '"same", same, {"k": autoimb.Int(5, 1, default=2)}', 8, "swap them"),
        (
            '"same"',
            '"smote"',
            1,
            "'smote' is already taken by autoimb; give the sampler from mine.py another",
        ),
        ('"same"', '"svm"', 1, "already taken"),
        (GOOD, "x = 1\n", 1, "define autoimb_methods()"),
    ],
)
def test_a_broken_file_is_an_error_with_file_line_and_advice(old, new, line, advice):
    with pytest.raises(InputError, match=rf"mine\.py, line {line}: .*{re.escape(advice)}"):
        load_registry([write("mine.py", GOOD.replace(old, new))])


@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        (["absent.py"], "no plugin file"),
        (["notes.txt"], "not a .py file"),
        (["empty"], "holds no .py file"),
        (["a/mine.py", "b/mine.py"], "same file name"),
        ([print], "a path, a block or a method"),
    ],
)
def test_a_wrong_path_is_an_error(plugins, message):
    for name in ("notes.txt", "empty/notes.txt", "a/mine.py", "b/mine.py"):
        write(name)
    with pytest.raises(InputError, match=message):
        load_registry(plugins)


def test_broken_installed_plugins_are_named_and_the_others_load(install):
    install("a-raises", "raise OSError('libgomp is missing')")
    install("b-clashes", GOOD.replace("same)]", 'same), autoimb.Sampler("smote", same)]'))
    install("c-works", GOOD)
    registry = load_registry()
    assert (registry.method("same").provider, registry.method("same").version) == ("c-works", "2.5")
    assert registry.method("smote").provider == "autoimb"
    problems = "\n".join(registry.problems)
    assert "a-raises: OSError: libgomp is missing" in problems
    assert "b-clashes: The name 'smote' is already taken" in problems


def test_unknown_names_get_near_matches():
    registry = load_registry()
    with pytest.raises(InputError, match="did you mean smote"):
        registry.method("SMOTE")
    with pytest.raises(InputError, match="did you mean logistic"):
        registry.classifier("logistics")
    with pytest.raises(InputError, match="a classifier, not a method"):
        registry.method("svm")

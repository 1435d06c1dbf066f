import json
from pathlib import Path

PLUGIN = '''
import numpy as np
import autoimb

def shaky(X, y, rng, *, size):
    """Moves every row."""
    return X + size * np.random.random(), y

@autoimb.hookimpl
def autoimb_methods():
    return [autoimb.Sampler("shaky", shaky, {"size": autoimb.Float(0, 2, default=1)}, by_default=False)]

__version__ = "0.3"
'''


def test_lists_a_plugin_beside_the_built_ins(cli):
    Path("mine.py").write_text(PLUGIN)
    lines = [line.split() for line in cli("methods", "--plugins", "mine.py").stdout.splitlines()]
    assert ["shaky*", "size", "[mine.py", "0.3]"] in lines
    assert ["smote", "k,", "ratio"] in lines
    assert lines.index(["logistic", "C"]) > lines.index(["Classifiers"])


def test_shows_one_method(cli):
    Path("mine.py").write_text(PLUGIN)
    shown = cli("methods", "shaky", "--plugins", "mine.py").stdout
    for text in ("Moves every row.", "size  0 to 2; default 1", "only when named"):
        assert text in shown


def test_json_gives_the_space(cli):
    smote = json.loads(cli("methods", "smote", "--json").stdout)
    assert (smote["kind"], smote["space"]["k"]["default"]) == ("sampler", 5)
    assert smote in json.loads(cli("methods", "--json").stdout)


def test_check_exits_1_with_the_failed_cases(cli):
    Path("mine.py").write_text(PLUGIN)
    assert cli("methods", "smote", "--check").exit_code == 0
    done = cli("methods", "shaky", "--check", "--plugins", "mine.py")
    assert done.exit_code == 1
    assert "five positives: gave two results for one seed" in done.stdout
    done = cli("methods", "shaky", "--check", "--json", "--plugins", "mine.py")
    assert (done.exit_code, json.loads(done.stdout)["passed"]) == (1, False)


def test_a_wrong_name_or_a_broken_file_exits_2(cli):
    Path("mine.py").write_text("def broken(:\n")
    for args, message in ((["smot"], "did you mean smote"), (["--plugins", "mine.py"], "mine.py, line 1")):
        done = cli("methods", *args)
        assert (done.exit_code, done.stdout) == (2, "")
        assert message in done.stderr

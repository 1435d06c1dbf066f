"""Runs the main job and some tests in other environments, and loads each one's model in all of them.

Usage: environments.py FOLDER..., where each is a virtual environment with autoimb and pytest.
"""

import csv
import io
import subprocess
import sys
import tempfile
from itertools import product
from math import isclose
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "examples" / "hypothyroid.csv"
TESTS = [
    "tests/runs/test_formats.py",
    "tests/runs/test_library_versions.py",
    "tests/output/test_tracking_sync.py",
]
VERSIONS = (
    "import sys, pandas, sklearn; print(sys.version.split()[0], pandas.__version__, sklearn.__version__)"
)


def run(home, *words, folder=ROOT):
    call = [home / "bin" / "python", *words]
    return subprocess.run(call, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


homes = [Path(name).absolute() for name in sys.argv[1:]]
with tempfile.TemporaryDirectory() as scratch:
    for number, home in enumerate(homes):
        print("Python, pandas and scikit-learn:", run(home, "-c", VERSIONS), flush=True)
        (folder := Path(scratch, str(number))).mkdir()
        summary = run(home, "-m", "autoimb", "tune", TABLE, "--out", "run", folder=folder)
        assert "autoimb ui" in summary, f"The run was not logged to MLflow:\n{summary}"
        subprocess.run([home / "bin" / "pytest", "-q", *TESTS], cwd=ROOT, check=True)
    for number in range(len(homes)):
        answers = (
            run(home, "-m", "autoimb", "predict", Path(scratch, str(number), "run"), TABLE) for home in homes
        )
        found = [[float(row["probability"]) for row in csv.DictReader(io.StringIO(text))] for text in answers]
        for first, second in product(found, found):
            assert first
            assert all(isclose(a, b, abs_tol=1e-6) for a, b in zip(first, second, strict=True))
print("Each model gives the same probabilities in every environment.")

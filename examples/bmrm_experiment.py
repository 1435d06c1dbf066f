"""The experiment of the BMRM paper: five methods, an SVM, stratified 5-fold cross-validation, eight tables.

Six of the tables lie beside this script. Other options, such as --repeats or --set, go to `autoimb compare`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

METHODS = "smote,borderline_smote1,osed,ru_smote,bmrm"
TABLES = ["haberman", "ecoli", "thyroid", "vehicle", "ionosphere", "abalone", "biodeg", "spambase"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tables", type=Path, help="a folder with biodeg.csv and spambase.csv")
    given, options = parser.parse_known_args()
    if given.tables and not given.tables.is_dir():
        parser.error(f"there is no folder {given.tables}")
    folders = [Path(__file__).parent, *([given.tables] if given.tables else [])]
    files = []
    for name in TABLES:
        found = [file for folder in folders if (file := folder / f"{name}.csv").is_file()]
        files += found[:1]
        if not found:
            print(f"Going on without {name}.csv; give its folder with --tables.", file=sys.stderr)
    command = ["compare", *files, "--methods", METHODS, "--classifier", "svm", "--folds", "5", *options]
    return subprocess.call([sys.executable, "-m", "autoimb", *command])


if __name__ == "__main__":
    sys.exit(main())

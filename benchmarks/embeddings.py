"""What sentence embeddings gain and cost on tables with free text. It needs plugins/autoimb-embeddings.

Each table's texts are embedded once, and timed. Then it is tuned without and with the embeddings on samples
of several sizes, and scored on a held-out third. Run the same command again to continue it.
"""

import json
import pickle
import time
from dataclasses import dataclass
from pathlib import Path

import click
import joblib
import numpy as np
import pandas as pd
from autoimb_embeddings import Embeddings
from autoimb_embeddings.network import Source, load_network
from outer import Split, on_own_cores
from peers_report import markdown
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split

import autoimb

SIZES = (300, 2000, None)


@dataclass(frozen=True, eq=False)
class Recalled(Embeddings):
    """The plugin's block, with vectors that were worked out before."""

    name = "recalled"
    by_default = True
    file: str = ""

    def prepare(self, rows):
        vectors = pickle.loads(Path(self.file).read_bytes())["vectors"]
        return {
            name: np.array([vectors[text.strip()] for text in rows.column(name)]) for name in rows.names.texts
        }


def embed(job):
    """Stores the vectors of a table's texts, and the processor time that they took on one core."""
    table, source, file = job
    X, y, X_test, _ = Split(table, seed=0, outer=3, fold=0).read()
    schema = autoimb.StrategyClassifier().fit(X, y).model_.schema
    texts = schema.rows(schema.table(pd.concat([X, X_test]))).texts
    network = load_network(source)
    started = time.process_time()
    by_column = [network.embed(column) for column in texts.T]
    seconds = time.process_time() - started
    vectors = dict(zip(map(str.strip, texts.T.ravel()), np.vstack(by_column), strict=True))
    vectors[""] = np.zeros_like(by_column[0][0])
    file.write_bytes(pickle.dumps({"vectors": vectors, "seconds per row": seconds / len(texts)}))


def score(job):
    X, y, X_test, y_test = Split(Path(job["file"]), job["seed"], outer=3, fold=0).read()
    if job["size"]:
        X, _, y, _ = train_test_split(X, y, train_size=job["size"], stratify=y, random_state=job["seed"])
    plugins = [Recalled(file=job["vectors"])] if job["embeddings"] else []
    model = autoimb.AutoImbClassifier(
        n_trials=job["trials"], n_jobs=0, random_state=job["seed"], plugins=plugins
    )
    started = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - started
    said = model.model_.predict_frame(X_test)
    scores = {
        "rows": len(X),
        "G-mean": float(np.prod(recall_score(y_test, said.prediction, average=None)) ** 0.5),
        "ROC AUC": roc_auc_score(y_test, said.probability),
        "PR AUC": average_precision_score(y_test, said.probability),
        "tuning, s": seconds,
    }
    return {"job": job, "scores": scores}


def summary(finished):
    rows = pd.DataFrame([each["job"] | each["scores"] for each in finished])
    lines = []
    for (file, vectors, size), own in rows.groupby(["file", "vectors", "rows"]):
        without, with_them = (own[own.embeddings == used].set_index("seed") for used in (False, True))
        line = {"Table": Path(file).name.partition(".")[0], "Rows": f"{size:,}"}
        for measure in ("G-mean", "ROC AUC", "PR AUC"):
            gain = with_them[measure] - without[measure]
            line[measure] = f"{without[measure].mean():.3f}, {gain.mean():+.3f} ± {gain.sem():.3f}"
        line["Tuning, s"] = f"{without['tuning, s'].mean():.1f} → {with_them['tuning, s'].mean():.1f}"
        line["Embedding, s"] = f"{size * pickle.loads(Path(vectors).read_bytes())['seconds per row']:.1f}"
        lines.append(line)
    return pd.DataFrame(lines)


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("tables", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="Xenova/all-MiniLM-L6-v2", show_default=True)
@click.option("--seeds", default=3, show_default=True, help="Held-out thirds of each table.")
@click.option("--trials", default=10, show_default=True, help="Trials of each search.")
@click.option("--cores", default=joblib.cpu_count(), help="Searches side by side.  [default: one per core]")
def main(out, tables, model, seeds, trials, cores):
    out.mkdir(exist_ok=True)
    source = Source.named(model)
    files = {table: out / f"{table.name}.{source.checksum}.pickle" for table in tables}
    missing = [(table, source, file) for table, file in files.items() if not file.exists()]
    list(on_own_cores(embed, missing, cores))

    log = out / "scores.jsonl"
    log.touch()
    finished = [json.loads(line) for line in log.read_text().splitlines()]
    jobs = [
        {
            "file": str(table),
            "vectors": str(file),
            "size": size,
            "seed": seed,
            "trials": trials,
            "embeddings": used,
        }
        for size in SIZES
        for table, file in files.items()
        for seed in range(seeds)
        for used in (False, True)
    ]
    done = [each["job"] for each in finished]
    with log.open("a", buffering=1) as lines:
        for found in on_own_cores(score, [job for job in jobs if job not in done], cores):
            finished.append(found)
            lines.write(json.dumps(found) + "\n")
    click.echo("Each measure: the mean without embeddings, and their mean gain with its standard error.\n")
    click.echo(markdown(summary([each for each in finished if each["job"] in jobs])))


if __name__ == "__main__":
    main()

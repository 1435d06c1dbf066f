"""How long history takes: for a whole log beside pandas, and for one live event beside a row without it.

The log is made up: payments by cards at terminals, whose labels are known after a week.
"""

import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from peers_report import markdown

import autoimb
from autoimb.history.layers import Layer
from autoimb.history.outcomes import NO_COLUMN

DAYS = 180
DELAY = pd.Timedelta(days=7)
TRAINING_ROWS = 50_000
LIVE_EVENTS = 600


def draw(rows, seed=0):
    """It has a card for every 200 rows, and a terminal for every 100."""
    rng = np.random.default_rng(seed)
    card = rng.integers(rows // 200, size=rows)
    terminal = rng.integers(rows // 100, size=rows)
    day = np.sort(rng.uniform(0, DAYS, rows))
    stolen = rng.random(rows) < 0.005
    compromised = (terminal * 7 + day // 20) % 100 == 0
    usual = rng.lognormal(3.5, 0.8, card.max() + 1)
    amount = usual[card] * rng.lognormal(0, 0.3, rows) * np.where(stolen, 5, 1)
    return pd.DataFrame(
        {
            "paid_at": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.rint(day * 86_400), "s"),
            "card_id": card,
            "terminal_id": terminal,
            "amount": amount.round(2),
            "fraud": (stolen | compromised).astype(int),
        }
    )


def fitted(log, **options):
    estimator = autoimb.AutoImbClassifier(n_trials=4, n_jobs=0, label_delay=DELAY, **options)
    return estimator.fit(log.drop(columns="fraud"), log["fraud"], order_by="paid_at").model_


def our_features(model, log):
    """From the frame on, so that reading and hashing count."""
    events = model.live.events([log])
    return model.history.past([Layer.of(events.of_one_table())], events).values


def pandas_features(history, log):
    """The same windows and signals, as far as `groupby` and `rolling` give them. It does not mind ties."""
    columns = history.reader.key_columns

    def span(ticks):
        return pd.Timedelta(seconds=ticks * history.reader.clock.tick)

    found = []
    for activity in history.activities:
        entity = columns[activity.key]
        ordered = log.sort_values([entity, "paid_at"], kind="stable")
        groups = ordered.groupby(entity)

        def earlier(ticks, groups=groups):
            return groups.rolling(span(ticks), on="paid_at", closed="left")

        own = [groups["paid_at"].diff().dt.total_seconds()]
        own += [earlier(ticks)["amount"].count() for ticks in activity.windows]
        own += [ordered.groupby([entity, columns[other]]).cumcount() for other in activity.categories]
        if len(activity.numbers):
            whole = earlier(activity.windows[-1])["amount"]
            usual = whole.mean().to_numpy()
            few, several = (groups["amount"].rolling(n, 1, closed="left").mean().to_numpy() for n in (3, 8))
            own += [groups["amount"].diff(), usual, ordered["amount"] / usual, few, several - usual]
            own += [(ordered["amount"] - usual) / whole.std().to_numpy()]
            own += [earlier(activity.windows[-2])["amount"].mean()]
        found.append(_in_log_order(own, ordered))

    outcomes = history.outcomes
    for places, windows in zip(outcomes.scopes, outcomes.windows.T, strict=True):
        scope = [columns[place] for place in places if place != NO_COLUMN]
        keyed = log.assign(key=log.groupby(scope).ngroup() if scope else 0)
        ordered = keyed.sort_values(["key", "paid_at"], kind="stable")

        def totals(width, ordered=ordered):
            rolling = ordered.groupby("key").rolling(width, on="paid_at")["fraud"]
            return np.array([rolling.sum(), rolling.count()])

        too_young = totals(DELAY)
        known = [totals(DELAY + span(ticks)) - too_young for ticks in np.unique(windows)]
        found.append(_in_log_order([(hits + 0.05) / (rows + 5) for hits, rows in known], ordered))
        due = keyed.assign(due=keyed["paid_at"] + DELAY)[["key", "due", "fraud"]]
        for labels in (due, due[due["fraud"] == 1]):
            last = pd.merge_asof(
                keyed[["key", "paid_at"]], labels, left_on="paid_at", right_on="due", by="key"
            )
            found.append(
                last["fraud"] if labels is due else (last["paid_at"] - last["due"]).dt.total_seconds()
            )
    return pd.concat(found, axis=1)


def _in_log_order(columns, ordered):
    return pd.DataFrame(np.column_stack(columns), index=ordered.index).sort_index()


def timed(function, *arguments):
    begun = time.perf_counter()
    found = function(*arguments)
    return time.perf_counter() - begun, found


def whole_logs(sizes):
    model = fitted(draw(TRAINING_ROWS))
    for rows in sizes:
        log = draw(rows, seed=1)
        ours, values = timed(our_features, model, log)
        theirs, frame = timed(pandas_features, model.history, log)
        tracemalloc.start()
        our_features(model, log)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        figures = {"autoimb, s": ours, "pandas, s": theirs, "ratio": ours / theirs, "GiB": peak / 2**30}
        yield {"rows": rows, "signals": values.shape[1], "in pandas": frame.shape[1], **figures}


def live_events():
    """Each event is put to both models in turn. They learnt from the log up to these events."""
    log = draw(TRAINING_ROWS)
    past = log[:-LIVE_EVENTS]
    events = [log.iloc[[row]].drop(columns="fraud") for row in range(len(past), len(log))]
    with tempfile.TemporaryDirectory() as folder:
        plain = fitted(past, no_history=True)
        model = fitted(past, out=Path(folder, "run"))
        cases = {
            "without history": plain.predict_frame,
            "with history": model.predict_frame,
            "and remembering it": lambda event: model.predict_frame(event, remember=True),
        }
        seconds = np.array([[timed(case, event)[0] for case in cases.values()] for event in events])
    medians = np.median(seconds, axis=0)
    means = seconds.mean(axis=0)
    return pd.DataFrame(
        {
            "one event": list(cases),
            "median, ms": 1000 * medians,
            "ratio": medians / medians[0],
            "mean, ms": 1000 * means,
        }
    )


@click.command(help=__doc__)
@click.option("--rows", "sizes", multiple=True, default=[200_000, 2_000_000], show_default=True)
def main(sizes):
    warnings.simplefilter("ignore")
    click.echo(markdown(pd.DataFrame(whole_logs(sizes)).round(2)) + "\n")
    click.echo(markdown(live_events().round(2)))


if __name__ == "__main__":
    main()

"""The history features that an expert writes for an event log, given its entities and its label's delay.

They follow the Fraud Detection Handbook (Le Borgne et al.): counts, means and rates of known positives per
entity, over 1, 7 and 30 days of a log of 183. Here the windows are those shares of the training period.
"""

import numpy as np
import pandas as pd

WINDOW_SHARES = np.array([1, 7, 30]) / 183
AVERAGED_COLUMNS = 8


class EntityPast:
    """Looks back from each row over the strictly earlier rows of its entity."""

    def __init__(self, entities, elapsed, longest_reach):
        codes, _ = pd.factorize(entities, use_na_sentinel=False)
        # One axis for all entities, which lie so far apart on it that no window reaches another.
        self._positions = codes * (elapsed.max() + longest_reach + 1) + elapsed
        self._order = np.argsort(self._positions, kind="stable")
        self._axis = self._positions[self._order]

    def window(self, oldest, newest=0.0):
        """Per row, where the rows with an age from `newest` to `oldest` start and stop on the axis."""
        start = np.searchsorted(self._axis, self._positions - oldest)
        stop = np.searchsorted(self._axis, self._positions - newest, side="right" if newest else "left")
        return start, stop

    def mean(self, values, window):
        """NaN where the window holds no value."""
        present = np.isfinite(values)
        total = self._sum(np.where(present, values, 0.0), window)
        count = self._sum(present, window)
        return np.divide(total, count, out=np.full(len(values), np.nan), where=count > 0)

    def _sum(self, values, window):
        start, stop = window
        running = np.concatenate([[0], np.cumsum(values[self._order])])
        return running[stop] - running[start]


def window_features(log):
    """A row for each of the log's. It sees earlier rows, and labels that are at least the delay old."""
    everything = log.elapsed.max() + 1
    widths = [*(WINDOW_SHARES * log.elapsed[log.train].max()), everything]
    features = {}
    for entity in log.entities:
        past = EntityPast(log.X[entity], log.elapsed, longest_reach=everything + log.delay)
        averaged = _most_telling(log) if entity == log.entities[0] else []
        for number, width in enumerate(widths):
            labelled = past.window(oldest=log.delay + width, newest=log.delay)
            recent = past.window(oldest=width)
            start, stop = recent
            features[f"{entity}_rate{number}"] = past.mean(log.y, labelled)
            features[f"{entity}_count{number}"] = stop - start
            for column in averaged:
                features[f"{entity}_{column}_mean{number}"] = past.mean(log.X[column].to_numpy(float), recent)
    return pd.DataFrame(features, index=log.X.index)


def _most_telling(log):
    """The numeric columns whose ranks correlate most with the label in the training rows."""
    numbers = log.X[log.train].drop(columns=[log.time_column, *log.entities]).select_dtypes("number")
    labels = pd.Series(log.y[log.train], index=numbers.index)
    return list(numbers.rank().corrwith(labels).abs().nlargest(AVERAGED_COLUMNS).index)

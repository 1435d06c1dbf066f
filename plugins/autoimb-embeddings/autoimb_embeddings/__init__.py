"""Sentence embeddings of free text, as a block of features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

import autoimb
from autoimb_embeddings.network import Source, load_network


@dataclass(frozen=True, eq=False)
class Embeddings(autoimb.Block):
    """For each text, the score of a logistic regression on its sentence embedding.

    Ask for it with --features embeddings=MODEL, which names a model on the Hugging Face hub or a folder.
    """

    name = "embeddings"
    source = "Reimers and Gurevych 2019"
    by_default = False
    slow = True
    stores = (Source,)
    holds_rows = False

    model: Source | None = None
    inverse_penalty: float = 4.0

    columns: Sequence[str] = ()
    coefficients: Sequence[Any] = field(default=(), repr=False)
    """For each column: dimensions by scores, and in a last line the intercepts."""

    def configured(self, value: str | None) -> Self:
        if not value:
            raise autoimb.InputError(
                "Name a model on the Hugging Face hub or a folder, as in "
                "--features embeddings=Xenova/all-MiniLM-L6-v2."
            )
        return replace(self, model=Source.named(value))

    def prepare(self, rows: Any) -> dict[str, Any]:
        assert self.model
        columns = self.columns or rows.names.texts
        return {name: load_network(self.model).embed(rows.column(name)) for name in columns}

    def fit_transform(self, rows: Any, training: Any) -> tuple[Self, Any]:
        if not rows.names.texts:
            return self, None
        vectors = self.prepared(rows)
        fits = [self._cross_fitted(vectors[name], training) for name in rows.names.texts]
        fitted = replace(self, columns=rows.names.texts, coefficients=[own for own, _ in fits])
        return fitted, np.hstack([scores for _, scores in fits])

    def outputs(self) -> list[autoimb.Output]:
        outputs = []
        for name, coefficients in zip(self.columns, self.coefficients, strict=True):
            scores = coefficients.shape[1]
            for score in range(scores):
                of_class = f" for class {score + 1}" if scores > 1 else ""
                outputs.append(
                    autoimb.Output(f"meaning of {name}{of_class}", [name], spelling=None, use="meaning")
                )
        return outputs

    def transform(self, rows: Any) -> Any:
        vectors = self.prepared(rows)
        pairs = zip(self.columns, self.coefficients, strict=True)
        return np.hstack([_scores(vectors[name], coefficients) for name, coefficients in pairs])

    def _cross_fitted(self, vectors: Any, training: Any) -> tuple[Any, Any]:
        """The coefficients for new rows, and each training row's score from a fit to other rows."""

        def fitted(rows: Any) -> Any:
            X = vectors[rows]
            weight = training.weight[rows]
            return np.column_stack([self._regression(X, y, weight) for y in training.targets[rows].T])

        scores = np.zeros(training.targets.shape)
        for learn, apply in training.splits():
            scores[apply] = _scores(vectors[apply], fitted(learn))
        return fitted(np.ones(len(scores), bool)), scores

    def _regression(self, X: Any, y: Any, weight: Any) -> Any:
        from sklearn.linear_model import LogisticRegression

        if len(np.unique(y)) < 2:
            return np.zeros(X.shape[1] + 1)
        center = X.mean(axis=0)
        model = LogisticRegression(C=self.inverse_penalty, tol=1e-3).fit(X - center, y, weight)
        # The average text scores 0, so that a fit's share of positives cannot shift its rows' scores.
        return np.append(model.coef_[0], -center @ model.coef_[0]).astype(float)


def _scores(vectors: Any, coefficients: Any) -> Any:
    return vectors @ coefficients[:-1] + coefficients[-1]


@autoimb.hookimpl
def autoimb_features() -> list[autoimb.Block]:
    return [Embeddings()]

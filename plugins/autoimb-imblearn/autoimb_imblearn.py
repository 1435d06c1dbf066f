"""The samplers of imbalanced-learn that autoimb lacks.

Every command loads the installed plugins, so the library is imported only when a sampler is called.
"""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import autoimb
from autoimb import RATIO, Choice, Float, Int, adapt

K = Int(1, 15, default=3, below="n_minority")
SMOTE_K = Int(1, 15, default=5, below="n_minority")


def near_miss(k, version):
    """Keeps the majority rows that are nearest to the minority."""
    from imblearn.under_sampling import NearMiss

    return NearMiss(n_neighbors=k, version=version)


def one_sided_selection(seeds):
    """Keeps the majority rows that a few seed rows would misclassify, then removes Tomek links."""
    from imblearn.under_sampling import OneSidedSelection

    return OneSidedSelection(n_seeds_S=seeds)


def neighbourhood_cleaning(k):
    """Removes majority rows that their neighbours outvote, or that outvote a minority row."""
    from imblearn.under_sampling import NeighbourhoodCleaningRule

    return NeighbourhoodCleaningRule(n_neighbors=k)


def all_knn(k, rule):
    """Edited nearest neighbours with 1, 2, ... k neighbours in turn."""
    from imblearn.under_sampling import AllKNN

    return AllKNN(n_neighbors=k, kind_sel={"most": "mode", "any": "all"}[rule])


def condensed_nn(k):
    """Keeps only the majority rows that a nearest-neighbour classifier needs."""
    from imblearn.under_sampling import CondensedNearestNeighbour

    return CondensedNearestNeighbour(n_neighbors=k)


def cluster_centroids():
    """Replaces the majority with the centres of its k-means clusters."""
    from imblearn.under_sampling import ClusterCentroids

    return ClusterCentroids(estimator=KMeans(n_init=1), voting="soft")


def instance_hardness():
    """Removes the majority rows that a cross-validated logistic regression finds hardest."""
    from imblearn.under_sampling import InstanceHardnessThreshold

    return InstanceHardnessThreshold(estimator=LogisticRegression(max_iter=200), cv=3)


def svm_smote(k, m, step):
    """SMOTE from the minority's support vectors."""
    from imblearn.over_sampling import SVMSMOTE

    return SVMSMOTE(k_neighbors=k, m_neighbors=m, out_step=step)


def kmeans_smote(k, clusters, share):
    """SMOTE inside the k-means clusters whose share of minority rows is high enough."""
    from imblearn.over_sampling import KMeansSMOTE

    return KMeansSMOTE(
        k_neighbors=k, kmeans_estimator=KMeans(clusters, n_init=1), cluster_balance_threshold=share
    )


def _tolerant(sampler):
    """Where imbalanced-learn finds nothing to seed from it raises; autoimb's convention is no change."""

    def function(X, y, rng, **params):
        try:
            with warnings.catch_warnings():
                # Duplicate rows leave k-means fewer distinct clusters than it was asked for.
                warnings.simplefilter("ignore", ConvergenceWarning)
                # KMeans-SMOTE weighs clusters by their spread, which is 0/0 if all hold one point.
                with np.errstate(invalid="raise"):
                    return sampler.function(X, y, rng, **params)
        except FloatingPointError:
            return X, y
        except (RuntimeError, ValueError) as error:
            if str(error).startswith(("No clusters found", "All support vectors are considered as noise")):
                return X, y
            raise

    function.__doc__ = sampler.function.__doc__
    return replace(sampler, function=function)


@autoimb.hookimpl
def autoimb_methods():
    rule = Choice(["most", "any"], default="most")
    seeds = Int(1, 50, default=10, log=True, below="n_majority")
    svm_space = {
        "k": SMOTE_K,
        "m": Int(3, 20, default=10, below="n_rows"),
        "step": Float(0.1, 1, default=0.5),
        "ratio": RATIO,
    }
    kmeans_space = {
        "k": replace(SMOTE_K, default=2),
        "clusters": Int(2, 30, default=8, log=True, below="n_rows"),
        "share": Float(0.02, 0.5, default=0.1, log=True),
        "ratio": RATIO,
    }
    # Those that are slow, or that often find nothing to do, are searched only when named.
    named = {"by_default": False, "cost": 30}
    quick = {"max_rows": 20_000, "cost": 5}
    return [
        adapt(
            "near_miss", near_miss, {"k": K, "version": Choice([1, 2], default=1), "ratio": RATIO}, **quick
        ),
        adapt("one_sided_selection", one_sided_selection, {"seeds": seeds}, **quick),
        adapt("neighbourhood_cleaning", neighbourhood_cleaning, {"k": K}, **quick),
        adapt("all_knn", all_knn, {"k": replace(K, high=7), "rule": rule}, **quick),
        adapt("instance_hardness", instance_hardness, {"ratio": RATIO}, **quick),
        adapt("condensed_nn", condensed_nn, {"k": Int(1, 3, default=1, below="n_minority")}, **named),
        _tolerant(adapt("cluster_centroids", cluster_centroids, {"ratio": RATIO}, **named)),
        _tolerant(adapt("svm_smote", svm_smote, svm_space, cost=15, max_rows=5_000)),
        _tolerant(adapt("kmeans_smote", kmeans_smote, kmeans_space, **named)),
    ]

"""Exact nearest neighbours, and the cache that shares them between trials."""

from autoimb.nearest.cache import NeighborCache, neighbors

__all__ = ["NeighborCache", "neighbors"]

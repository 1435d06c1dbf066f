"""Resampling outside a search: of arrays, for a pipeline, and of a table, in its own columns."""

"""Checking a saved model on labelled rows that it has not seen."""

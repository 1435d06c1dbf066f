"""Fitting one strategy to one fold."""

"""Measures, calibration and thresholds, on plain arrays of scores."""

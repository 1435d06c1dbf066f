"""From a strategy to a fitted model: threshold, calibration, save and load."""

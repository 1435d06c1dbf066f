"""From a file to encoded folds."""

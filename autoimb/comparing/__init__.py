"""Named methods side by side, with the same classifiers on identical folds."""

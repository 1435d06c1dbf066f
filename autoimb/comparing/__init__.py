"""Named methods side by side: one classifier, fixed parameters and identical folds."""

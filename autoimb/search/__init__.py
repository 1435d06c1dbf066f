"""Scoring strategies on the folds, choosing among them, and estimating what the choice is worth."""

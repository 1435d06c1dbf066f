"""From a recipe to a fitted model."""

"""Finding the entities of a log, and whether their history is worth keeping."""

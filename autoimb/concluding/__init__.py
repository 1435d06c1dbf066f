"""From a search's trials to its model and the evidence for it."""

"""Working out the figures that a run reports."""

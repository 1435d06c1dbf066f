"""From strategies to trials."""

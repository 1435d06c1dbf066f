"""Finding rows that are nearly the same, or that another tool made up."""

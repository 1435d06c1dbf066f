"""Working out what new rows will be like: later than the table's, of other entities, or more of the same."""

"""What the training table was like, and whether new rows are like it."""

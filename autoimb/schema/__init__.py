"""From cells to typed rows and labels. A schema is guessed once, and then only applied."""

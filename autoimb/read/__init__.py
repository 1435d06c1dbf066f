"""From bytes or a frame to cells. Nothing else guesses how a file is written."""

"""What each entity did before a row. Training, predicting and serving all work it out here."""

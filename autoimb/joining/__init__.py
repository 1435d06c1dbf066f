"""Side tables: looking a row's key up in one, or summing up the rows that it has before that row."""

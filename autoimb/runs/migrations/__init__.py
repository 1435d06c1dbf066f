"""All that serves the stored formats of earlier releases."""

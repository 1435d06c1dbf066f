"""The built-in blocks of features."""

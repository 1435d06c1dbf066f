"""The fitted built-in classifiers: plain arrays, and the code that predicts with them."""

"""From a fold's typed rows to the matrix that a method or a classifier takes."""

"""Finding the role of each column."""

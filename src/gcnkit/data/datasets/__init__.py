"""A type for each kind of data set."""

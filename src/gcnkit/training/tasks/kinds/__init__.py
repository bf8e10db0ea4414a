"""A task for each kind of data set."""

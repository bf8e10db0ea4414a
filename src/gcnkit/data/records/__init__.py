"""The plain records that a data set is made of: edges, examples, labels, rows and times."""

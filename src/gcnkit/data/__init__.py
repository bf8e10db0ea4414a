"""Files become tables, and tables a `Graph` with ids, features, labels and a split."""

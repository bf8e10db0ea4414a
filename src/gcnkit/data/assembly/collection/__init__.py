"""Making collections: many graphs, signals or clips."""

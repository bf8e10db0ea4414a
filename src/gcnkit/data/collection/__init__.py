"""Reading many labelled graphs, signals or clips as one `Graph` with `Members`."""

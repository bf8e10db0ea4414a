"""A table of cells, and how their text is read as ids, numbers, dates and lists."""

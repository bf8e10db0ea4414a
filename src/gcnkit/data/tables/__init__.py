"""Files and frames as tables, and their cells as numbers, dates and lists."""

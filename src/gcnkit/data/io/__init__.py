"""Finding files, and reading their formats."""

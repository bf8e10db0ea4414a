"""The formats that list nodes and edges."""

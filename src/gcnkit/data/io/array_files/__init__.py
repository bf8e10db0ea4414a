"""The formats that hold arrays."""

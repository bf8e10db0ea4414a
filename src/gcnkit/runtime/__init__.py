"""The machine: its memory, threads and devices, and the other processes."""

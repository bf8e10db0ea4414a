"""Convolution over a database: its examples, and what each can know of the past."""

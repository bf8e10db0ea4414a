"""Convolutions, a file for each."""

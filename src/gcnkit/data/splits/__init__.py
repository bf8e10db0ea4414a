"""Choosing the examples to train on and to hold out."""

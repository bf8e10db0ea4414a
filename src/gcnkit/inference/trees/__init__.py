"""Boosted trees: what they see, and how they are blended with a network."""

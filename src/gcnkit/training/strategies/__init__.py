"""Ways to make an epoch's steps."""

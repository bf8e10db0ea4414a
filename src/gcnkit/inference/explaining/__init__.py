"""What drove one prediction, and which columns matter overall."""

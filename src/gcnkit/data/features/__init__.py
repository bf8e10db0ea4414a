"""Columns as features. What is fitted is plain data, stored with the model and used again."""

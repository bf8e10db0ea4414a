"""Recipes, the task, the source of steps, and the one loop that joins them."""

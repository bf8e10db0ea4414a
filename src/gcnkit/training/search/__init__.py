"""Choosing a recipe."""

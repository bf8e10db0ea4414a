"""Keeping an unfinished run on disk."""

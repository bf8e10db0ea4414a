"""Plain summaries become figures."""

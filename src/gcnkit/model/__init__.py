"""The fitted model: fitting it, scoring with it, and its folder."""

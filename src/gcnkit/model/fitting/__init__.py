"""Training a model: `fit` and `tune`, from their arguments to the saved folder."""

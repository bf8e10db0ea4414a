"""A fitted model's answers: predictions, embeddings, scores and explanations."""

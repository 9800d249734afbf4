"""What `fit` and `predict` are made of."""

"""What the models on this disk are used for, and deleting those that nothing needs."""

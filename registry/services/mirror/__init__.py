"""A copy of another registry's apps."""

"""Finding apps by words, wishes and filters."""

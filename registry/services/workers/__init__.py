"""Helper processes, in which all work on strangers' bytes is done, within a budget."""

"""How a version gets into the registry, from its creator or from another registry."""

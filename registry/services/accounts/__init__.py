"""Creators: their keys, and what they can do with their own apps."""

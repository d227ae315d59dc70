"""Keeps credentials from being published."""

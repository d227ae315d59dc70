"""Publishes as this machine's user."""

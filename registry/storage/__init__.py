"""Postgres and the blob stores. All SQL is here. Internal."""

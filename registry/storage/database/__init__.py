"""Postgres itself: connections, the schema, locks, dumps and the embedded cluster."""

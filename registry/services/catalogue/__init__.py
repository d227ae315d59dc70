"""The listed apps: finding, reading and starring them, and keeping their cards and index in step."""

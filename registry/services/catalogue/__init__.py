"""The catalogue finds, reads and stars the listed apps, and keeps their cards and search index up to date."""

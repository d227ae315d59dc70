"""A folder of many apps, and publishing it."""

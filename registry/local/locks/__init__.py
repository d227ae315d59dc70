"""A lock file names a set of apps with all that they need. This package writes one, and makes a machine match it."""

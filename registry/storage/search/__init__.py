"""This package is the search index: what is stored for an app, and how a query finds it."""

"""This internal package is the HTTP API. A handler declares what it takes and gives, and calls one service."""

"""The server-rendered pages. Internal."""

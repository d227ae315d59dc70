"""This package serves the shared apps to paired devices, on a port of its own."""

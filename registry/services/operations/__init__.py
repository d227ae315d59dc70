"""What operators run, and what the server does by itself."""

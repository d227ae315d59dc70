"""The server-rendered pages, and the application that serves them beside the API. Internal."""

"""The HTTP API. A handler parses, calls one service and shapes the reply. Internal."""

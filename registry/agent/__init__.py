"""MCP tools over the local store. Internal."""

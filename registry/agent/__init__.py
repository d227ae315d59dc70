"""This package serves the local apps and their history to agents, as MCP tools. It is internal."""

"""Assembles the API and the pages into one application, and runs it. Internal."""

"""This internal package assembles the API and the pages into one application, and runs it."""

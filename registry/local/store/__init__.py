"""The apps on this machine, each in a folder."""

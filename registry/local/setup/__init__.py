"""This package finds what a ComfyUI lacks for an app, plans how to get it, and installs what the user allows."""

"""Runs an app on a ComfyUI."""

"""This package runs an app on a ComfyUI: once, in a batch, or again from the history."""

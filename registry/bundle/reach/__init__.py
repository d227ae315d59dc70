"""Finds where an app reaches beyond ComfyUI's own folders."""

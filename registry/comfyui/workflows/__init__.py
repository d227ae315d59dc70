"""Reads saved workflows as ComfyUI's frontend does."""

"""This package reads saved workflows as ComfyUI's frontend does."""

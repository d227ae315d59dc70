"""The routes that the pack adds to ComfyUI's server."""

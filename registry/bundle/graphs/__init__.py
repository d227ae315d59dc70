"""ComfyUI's two graphs: the API prompt and the UI workflow."""

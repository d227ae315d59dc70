"""Makes an app of ComfyUI's files, and brings an earlier one up to date."""

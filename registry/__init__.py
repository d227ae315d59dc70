"""A registry for ComfyUI apps. The public API is `registry.client` and `registry.local`."""

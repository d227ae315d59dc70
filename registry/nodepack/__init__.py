"""The ComfyUI node pack. Internal."""

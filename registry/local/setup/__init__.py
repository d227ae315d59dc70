"""What a ComfyUI needs before an app can run on it."""

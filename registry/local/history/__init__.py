"""What is remembered of runs, beside the apps. Nothing in here talks to ComfyUI."""

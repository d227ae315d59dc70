"""The history remembers runs, in the folder of apps. Nothing in this package talks to ComfyUI."""

"""This internal package knows ComfyUI itself: its API, its node definitions and its saved workflows."""

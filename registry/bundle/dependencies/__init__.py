"""The models, node packs and node classes that an app needs."""

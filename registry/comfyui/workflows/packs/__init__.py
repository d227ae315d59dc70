"""This package does to a saved workflow what node packs' own JavaScript would. `rules.py` lists it all."""

"""What node packs' own JavaScript does to a saved workflow. `rules.py` lists it all."""

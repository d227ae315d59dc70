from . import refs

locate = refs.locate  # SHIM

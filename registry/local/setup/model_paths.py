from . import model_items

place_for = model_items.place_for  # SHIM

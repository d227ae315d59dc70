from . import vocabulary

forget_unused = vocabulary.forget_unused  # SHIM

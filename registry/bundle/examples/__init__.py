"""An app's examples: what may be one, and the smaller forms that pages show of it."""

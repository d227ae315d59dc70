from ..attachments import pipeline, thumbnails

check = thumbnails.check  # SHIM
remove = thumbnails.remove  # SHIM
replace = pipeline.upload  # SHIM

from . import outside_urls

is_public = outside_urls.is_public  # SHIM

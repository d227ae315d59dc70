"""This internal package is the site's pages, which are rendered on the server."""

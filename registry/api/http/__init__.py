"""How the API and the pages read requests and send replies."""

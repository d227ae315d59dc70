"""The API and the pages read requests and send replies through this package."""

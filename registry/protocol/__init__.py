"""The requests and replies of /v1, for the API, its OpenAPI document, the pages, the mirror and the client."""

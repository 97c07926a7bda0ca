"""The API client, and the only importer of the `kubernetes` package."""

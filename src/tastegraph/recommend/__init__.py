"""Top-N recommendation for end users: request handling, entity resolution and model storage."""

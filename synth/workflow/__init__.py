"""The API. Each command is one call of a function here, which returns a typed result."""

"""HTTP for every layer above: credentials, retries, limits and hanging up."""

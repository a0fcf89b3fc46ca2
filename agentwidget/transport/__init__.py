"""HTTP for every floor above: credentials, retries, limits and hanging up."""

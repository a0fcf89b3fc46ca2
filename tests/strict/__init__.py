"""What the product does against the awkward sides of the real servers, through its public API."""

"""One backend for each wire format: a request goes in, events come out."""

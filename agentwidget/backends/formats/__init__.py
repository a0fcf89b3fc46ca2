"""The Responses and Chat Completions formats: request bodies, and readers of the answers."""

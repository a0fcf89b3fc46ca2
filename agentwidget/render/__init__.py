"""A conversation in words: Markdown, HTML, and values cut to size."""

"""The page's Markdown rules, for the exports. Each file has a twin in js/src/markdown/."""

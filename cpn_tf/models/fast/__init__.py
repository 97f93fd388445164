"""cpn-fast: characters, with their words and lines, in one pass over a feature pyramid."""

"""A Report as terminal text, JSON and HTML."""

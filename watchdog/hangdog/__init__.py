"""Looks at a stuck program from outside and says who waits for whom."""

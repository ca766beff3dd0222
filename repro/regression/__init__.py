"""Tracks how often the hang reproduces, from night to night and from driver to driver."""

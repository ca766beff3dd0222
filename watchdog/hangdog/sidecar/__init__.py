"""Watches a server and decides when it has hung."""

"""Measures on a real GPU what the simulator can only assume."""

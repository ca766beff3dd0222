"""Reproduces the tensor-parallel first-iteration hang and tracks it across drivers."""

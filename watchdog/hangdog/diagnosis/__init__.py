"""Snapshots to a wait graph to a Report. Pure: no I/O."""

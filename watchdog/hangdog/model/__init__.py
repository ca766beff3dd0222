"""Snapshot (facts) and Report (conclusions): plain typed data, no I/O."""

"""Dumps and logs as text, read into Snapshots."""

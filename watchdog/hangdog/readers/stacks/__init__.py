"""Stacks as debuggers and profilers print them: one file a format."""

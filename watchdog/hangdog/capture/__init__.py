"""A live process or a core file, read into a Snapshot."""

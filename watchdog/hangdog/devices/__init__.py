"""What accelerators and their libraries say about themselves."""

"""One small module for each subcommand."""

"""Inside a trial's process: rank threads, the transformer block, triggers and mitigations."""

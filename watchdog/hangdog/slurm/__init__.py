"""Dumps every node of a running Slurm job."""

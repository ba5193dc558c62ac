"""Whole jobs, from files to files: what the commands do, for scripts too."""

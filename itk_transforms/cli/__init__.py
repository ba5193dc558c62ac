"""The front ends: the command line, its report and its batch runner."""

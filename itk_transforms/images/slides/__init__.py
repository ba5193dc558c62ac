"""What whole slides need: a pose for each piece of tissue, and detail that is read tile by tile."""

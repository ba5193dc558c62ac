"""Other programs' registrations, each read as a transform from fixed to moving points."""

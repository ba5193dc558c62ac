"""Other programs' registrations: one reader a program, and a fixed-to-moving transform from all."""

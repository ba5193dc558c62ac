"""Maps from one physical space to another, and their evaluation at points and on grids."""

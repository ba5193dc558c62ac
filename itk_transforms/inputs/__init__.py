"""Users' images and transforms in any form, placed in each other's coordinates and checked."""

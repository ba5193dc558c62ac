"""Images that exceed memory, warped block by block."""

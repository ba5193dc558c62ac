"""What users give: an image in any form, and a transform, each placed against the other."""

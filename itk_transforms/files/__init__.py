"""Reading and writing: the only layer that knows any frame but LPS."""

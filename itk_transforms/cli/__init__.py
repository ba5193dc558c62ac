"""The command line: its options and what it prints. The jobs themselves are in `workflows`."""

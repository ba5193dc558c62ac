"""The pairs, the fit and its results. Nothing here needs Qt or a view."""

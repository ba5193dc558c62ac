"""A cohort: one registration for each row of a manifest."""

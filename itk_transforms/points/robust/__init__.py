"""Telling right pairs from wrong ones."""

"""Displacements by discrete search, which reaches farther than a descent and needs no corners."""

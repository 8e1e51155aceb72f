"""Numerics on arrays."""

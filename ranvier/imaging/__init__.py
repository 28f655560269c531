"""Masks, measures, registration and what the networks read."""

"""The version of the imaging method, which is part of every cached result's key."""

METHOD = "1"
"""Raise this whenever the same files would give another result, so that kept ones are redone."""

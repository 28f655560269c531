"""Pinto 2020: secondary progression and severe disease, from the first one to five years."""

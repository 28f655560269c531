"""Tayyab 2023: disease activity after a first attack, when some outcomes are unknown."""

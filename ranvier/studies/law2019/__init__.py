"""Progression in a two-year trial in SPMS: the paper and the thesis of Law (2019)."""

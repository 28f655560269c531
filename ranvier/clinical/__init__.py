"""Timelines, window features and outcomes: pure functions, no I/O."""

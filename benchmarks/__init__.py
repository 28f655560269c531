"""Ranvier timed beside other ways to do its job. docs/performance.md gives the method."""

"""Outside formats to events."""

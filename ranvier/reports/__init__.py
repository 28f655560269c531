"""Self-contained HTML reports, with their tables as CSV."""

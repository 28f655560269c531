"""The SQL store: SQLite or PostgreSQL, behind the same tables."""

"""The textbook stack: a Faust Table, pandas windows and one BentoML call for each event."""

"""Events, predictions and settings: what Ranvier accepts and what it says."""

"""The published protocols, each a recipe over shared parts."""

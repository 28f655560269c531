"""Recipes, training, evaluation and saved models."""

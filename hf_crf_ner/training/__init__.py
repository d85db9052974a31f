"""Recipes, the trainer and what is built on training."""

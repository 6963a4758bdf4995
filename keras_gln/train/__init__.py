"""Recipes, the trainers that follow them under `fit`, and runs that resume and distribute."""

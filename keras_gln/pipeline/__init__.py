"""From files and pictures to a model, and back."""

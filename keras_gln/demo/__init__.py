"""The page that `gln demo` serves."""

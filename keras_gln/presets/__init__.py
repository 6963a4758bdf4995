"""The trained networks that ship: their cards, and their weights and graphs in `files/`."""

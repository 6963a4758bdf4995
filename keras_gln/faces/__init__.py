"""Where the faces are in a picture, which way up, and how much detail they really have."""

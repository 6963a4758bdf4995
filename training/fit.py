#!/usr/bin/env python3
"""Train a network. This is `gln fit`, for a checkout; pass --help for the options."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from keras_gln.cli import main

    sys.exit(main(["fit", *sys.argv[1:]]))

import sys

from keras_gln.cli import main

sys.exit(main())

"""Networks only: functional models of stock Keras layers, which load without this package."""

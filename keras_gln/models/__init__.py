"""Networks only: functional Keras models."""

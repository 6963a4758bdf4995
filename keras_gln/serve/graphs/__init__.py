"""The TensorFlow graphs of an export."""

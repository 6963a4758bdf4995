"""SavedModel exports, a gRPC client, and a small stand-in for TensorFlow Serving."""

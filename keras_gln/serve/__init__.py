"""SavedModel exports, the server with its gRPC and HTTP fronts, and its client."""

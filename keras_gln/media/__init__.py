"""Pictures, animations and video, in and out, with their colour and metadata."""

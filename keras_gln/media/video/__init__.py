"""Video, through FFmpeg. PyAV is an extra, so the modules here are imported only on demand."""

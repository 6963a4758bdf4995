"""The default detector: MTCNN, with a rotation proposal network for faces at any angle."""

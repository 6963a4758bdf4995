"""Face folders, the camera model and the `tf.data` pipelines made from them."""

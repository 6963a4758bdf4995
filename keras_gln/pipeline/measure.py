"""Measure: how much detail a picture really holds."""

from keras_gln.faces.resolution import measured
from keras_gln.pipeline.scene import Scene


def measure(scene: Scene) -> Scene:
    return Scene(scene.source, [measured(head, scene.source.colour) for head in scene.heads])

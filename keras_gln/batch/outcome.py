"""What became of one input."""

from dataclasses import dataclass, field

from keras_gln.batch.naming import Task
from keras_gln.batch.seal import FaceRecord
from keras_gln.pipeline.scene import Restoration


@dataclass
class Outcome:
    """
    Attributes:
        target: Its result, unless it failed.
        error: One line that names the file and the cause, if it failed.
        faces: The box, landmarks, score, resolution and model of each, as plain values.
        is_skipped: An earlier run had done it. The fields after this one are then not known.
        is_one_head: The whole picture was taken as one cropped head.
        doubtful: How many faces were redrawn from too few pixels to be trusted.
    """

    source: str
    target: str | None = None
    error: str | None = None
    faces: list[FaceRecord] = field(default_factory=list)
    is_skipped: bool = False
    is_one_head: bool = False
    doubtful: int = 0

    @classmethod
    def of(cls, task: Task, result: Restoration) -> "Outcome":
        return cls(
            task.source,
            task.target,
            faces=[each.as_json() for each in result.faces],
            is_one_head=result.scene.is_one_head,
            doubtful=sum(not each.trusted for each in result.faces),
        )

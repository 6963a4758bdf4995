"""Runs a job for as long as its request lasts, so that to cancel one is to hang up."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, Executor
from typing import Any

from keras_gln.errors import InputError, first_line
from keras_gln.pipeline.scene import Progress

logger = logging.getLogger(__name__)

REPORT_SECONDS = 0.1
STORED_NAME = re.compile(r"^.*?[/\\][0-9a-f]{32}[/\\]\S+: ")  # starts an error about an upload


async def progress_lines(job: Callable[[Progress], Any], workers: Executor) -> AsyncIterator[str]:
    """Lines of JSON: any number with a "progress", and then one with an "answer" or an "error"."""
    done, is_wanted = 0.0, True

    def on_progress(share: float) -> None:
        nonlocal done
        if not is_wanted:
            raise CancelledError
        done = share

    running = asyncio.wrap_future(workers.submit(job, on_progress))
    try:
        while not running.done():
            yield _line(progress=done)
            await asyncio.wait([running], timeout=REPORT_SECONDS)
        yield _line(answer=running.result())
    except Exception as error:
        yield _line(error=explained(error))
    finally:
        is_wanted = False
        running.cancel()


def explained(error: Exception) -> str:
    """The cause alone, since the page knows the file by the user's own name for it."""
    if isinstance(error, InputError):
        return STORED_NAME.sub("", str(error))
    logger.error("the demo failed: %r", error)
    return getattr(error, "strerror", None) or first_line(error)


def _line(**fields: Any) -> str:
    return json.dumps(fields) + "\n"

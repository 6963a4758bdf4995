"""The errors that users are meant to see."""


class InputError(ValueError):
    """A file, folder, name or option cannot be used. The message is one line that says why."""


class ServerError(RuntimeError):
    """A call to a server failed. `code` is the name of the gRPC status, such as "NOT_FOUND"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


class Interrupted(KeyboardInterrupt):
    """A signal ended the work, once it had been saved."""


def first_line(error: Exception) -> str:
    """The start of a library's error, which may run to pages."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__

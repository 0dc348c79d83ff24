"""Every error that a user can cause or must act on."""


class DriftrecError(Exception):
    """A failure whose message names its cause in one line."""

    code = "error"

    def __init__(self, message: str, *, row: int | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.row = row
        self.field = field


class InputError(DriftrecError):
    """An event, option, SPEC or file that cannot be used as given."""

    code = "invalid_input"


class ConflictError(DriftrecError):
    """A change that contradicts an earlier one."""

    code = "conflict"


class StoredDataError(DriftrecError):
    """Stored data that is damaged, incomplete or from a newer release."""

    code = "stored_data"

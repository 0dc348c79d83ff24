"""Every error that a user can cause or must act on."""


class DriftrecError(Exception):
    """A failure whose message names its cause in one line."""

    code = "error"

    def __init__(self, message: str, *, row: int | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.row = row
        self.field = field

    def describe(self) -> dict[str, str | int]:
        """The error as the API sends it."""
        parts = {"code": self.code, "message": self.message, "row": self.row, "field": self.field}
        return {name: value for name, value in parts.items() if value is not None}


class InputError(DriftrecError):
    """An event, option, SPEC or file that cannot be used as given."""

    code = "invalid_input"


class ConflictError(DriftrecError):
    """A change that contradicts an earlier one."""

    code = "conflict"


class StoredDataError(DriftrecError):
    """Stored data that is damaged, incomplete or from a newer release."""

    code = "stored_data"


class TooLargeError(InputError):
    """A body or an upload past its limit."""

    code = "too_large"


class OverloadedError(DriftrecError):
    """Too much work is waiting. Nothing was stored, and a later try may succeed."""

    code = "overloaded"


class UnavailableError(DriftrecError):
    """The store or this replica cannot do it now. A write is perhaps stored."""

    code = "unavailable"

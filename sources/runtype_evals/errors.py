"""Every error that this package raises on purpose. Each message gives the cause and the next step."""

SKIP_HISTORY = "To load only the current tables, use --no-history."


class RuntypeEvalsError(Exception):
    exit_code = 1


class SettingsError(RuntypeEvalsError):
    """Wrong usage or settings."""

    exit_code = 2


class PartialSyncError(RuntypeEvalsError):
    """Not everything could be read."""

    exit_code = 3


class AccountChangedError(RuntypeEvalsError):
    """The key seems to belong to another account."""


class DestinationError(RuntypeEvalsError):
    """The warehouse refused, or is busy."""


class NothingSyncedError(DestinationError):
    """The warehouse has nothing to read yet."""


class ExportError(RuntypeEvalsError):
    """An export can't be written, or isn't fit to import."""


class ApiError(RuntypeEvalsError):
    status: int | None = None  # of the answer, if that was no success


class UnauthorizedError(ApiError):
    """401."""


class ForbiddenError(ApiError):
    """403, or 402 for an unpaid account."""


class MissingScopeError(ForbiddenError):
    """403 because the key lacks a scope."""


class NotFoundError(ApiError):
    """404 in the API's own words."""

    status = 404


class BadResponseError(ApiError):
    """An answer that asking again won't improve."""


class UnavailableError(ApiError):
    """Worth another attempt."""


class HaltedError(ApiError):
    """No more requests in this sync, because of the rate limit or because the API is down."""

    def __init__(self, message: str, *, is_rate_limit: bool = False) -> None:
        super().__init__(message)
        self.is_rate_limit = is_rate_limit


class RateLimitedError(HaltedError):
    """The same, for a request that was sent and got a 429."""

    def __init__(self, message: str) -> None:
        super().__init__(message, is_rate_limit=True)

"""Every error that this package raises on purpose. Each message gives the cause and the next step.

RuntypeEvalsError
  SettingsError           wrong usage or settings
  PartialSyncError        the plain source could not read everything
  AccountChangedError     the key seems to belong to another account
  DestinationError        the warehouse refused, or is busy
    NothingSyncedError    it has nothing to read yet
  ExportError             an export can't be written, or isn't fit to import
  ApiError
    UnauthorizedError     401
    ForbiddenError        403, or 402 for an unpaid account
      MissingScopeError   403 because the key lacks a scope
    NotFoundError         404 in the API's own words
    BadResponseError      an answer that asking again won't improve
    UnavailableError      worth another attempt
    HaltedError           no more requests in this sync: rate limit, or the API is down
      RateLimitedError    the same, for a request that was sent and got a 429
"""


class RuntypeEvalsError(Exception):
    exit_code = 1


class SettingsError(RuntypeEvalsError):
    exit_code = 2


class PartialSyncError(RuntypeEvalsError):
    exit_code = 3


class AccountChangedError(RuntypeEvalsError):
    pass


class DestinationError(RuntypeEvalsError):
    pass


class NothingSyncedError(DestinationError):
    pass


class ExportError(RuntypeEvalsError):
    pass


class ApiError(RuntypeEvalsError):
    status: int | None = None  # of the answer, if that was no success


class UnauthorizedError(ApiError):
    pass


class ForbiddenError(ApiError):
    pass


class MissingScopeError(ForbiddenError):
    pass


class NotFoundError(ApiError):
    status = 404


class BadResponseError(ApiError):
    pass


class UnavailableError(ApiError):
    pass


class HaltedError(ApiError):
    def __init__(self, message: str, *, is_rate_limit: bool = False) -> None:
        super().__init__(message)
        self.is_rate_limit = is_rate_limit


class RateLimitedError(HaltedError):
    def __init__(self, message: str) -> None:
        super().__init__(message, is_rate_limit=True)


SKIP_HISTORY = "To load only the current tables, use --no-history."

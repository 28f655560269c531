"""The errors a user can cause or cure. Each message names the place, the cause and the cure."""


class RanvierError(Exception):
    """The root of every error that is shown as a message and not as a traceback."""


class InvalidEventError(RanvierError):
    """One event cannot be used. The message may quote its values, so it is never logged."""


class InvalidImageError(RanvierError):
    """A scan's file cannot be used. The message gives the cause, and never the file's path."""


class UnavailableError(RanvierError):
    """The store, the broker or the scorer cannot be reached now. Trying again is safe."""

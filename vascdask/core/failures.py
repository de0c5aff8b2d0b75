"""A library's failure on a file, turned into one line for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from obstore.exceptions import BaseError as StoreError

from vascdask.errors import VascdaskError


@contextmanager
def explain_failure(failure: str) -> Iterator[None]:
    """Raise `VascdaskError("<failure>: <cause>")` for whatever a parser, a codec or a store raises."""
    try:
        yield
    except (VascdaskError, MemoryError):
        raise
    except StoreError as error:
        # Its text quotes the server's reply, which can hold a key id.
        raise VascdaskError(
            f"{failure}: the store answered {type(error).__name__}; check the URL and the credentials"
        ) from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise VascdaskError(f"{failure}: {cause}") from error

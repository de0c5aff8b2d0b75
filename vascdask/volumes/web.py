"""Zarr on a web server, which may answer 403 for a file that is not there."""

from typing import Any
from uuid import uuid4

from obstore.exceptions import PermissionDeniedError
from zarr.storage import ObjectStore

_METADATA = ("zarr.json", ".zarray", ".zattrs")


class WebStore(ObjectStore):
    """The store of one array. S3 answers 403 for a missing key to whoever may not list its bucket.

    A missing chunk reads as zeros, so a refusal counts as that only if the server also refuses a name that cannot
    exist, and still serves the array's metadata.
    """

    _hides_missing_files = False

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().get(key, *arguments, **options)
        except PermissionDeniedError:
            if key in _METADATA or await self._means_missing():
                return None
            raise

    async def _means_missing(self) -> bool:
        self._hides_missing_files = self._hides_missing_files or await self._is_served(uuid4().hex) is None
        return self._hides_missing_files and bool(
            await self._is_served("zarr.json") or await self._is_served(".zarray")
        )

    async def _is_served(self, key: str) -> bool | None:
        """None if the server will not say."""
        try:
            return await self.exists(key)
        except PermissionDeniedError:
            return None

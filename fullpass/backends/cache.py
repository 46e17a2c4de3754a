"""A Redis cache that the site can do without."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.core.cache.backends.redis import RedisCache
from redis import RedisError

from fullpass.release import release_digest

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 5


class OptionalRedisCache(RedisCache):
    """Acts as an empty cache while Redis is down."""

    # All threads share this, so that after one timeout the next requests do not wait too.
    paused_until = 0.0

    def make_key(self, key: Any, version: int | None = None) -> str:
        """Keys include the release, since pickled values load only in the code that made them."""
        return f"{release_digest()}{super().make_key(key, version)}"

    def _try(self, operation: Callable[..., Any], fallback: Any, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() < OptionalRedisCache.paused_until:
            return fallback
        try:
            return operation(*args, **kwargs)
        except RedisError as error:
            logger.warning("Redis does not answer, so nothing is cached for now: %s", error)
            OptionalRedisCache.paused_until = time.monotonic() + PAUSE_SECONDS
            return fallback

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        return self._try(super().get, default, key, default, version)

    def set(self, *args: Any, **kwargs: Any) -> Any:
        return self._try(super().set, None, *args, **kwargs)

    def add(self, *args: Any, **kwargs: Any) -> Any:
        return self._try(super().add, True, *args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        return self._try(super().delete, False, *args, **kwargs)

"""Takes typed values out of a stored table. Every fault is a ValueError that names the field."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from provisioner.errors import shorten

T = TypeVar("T")
_ANY = "(?s).*"
_LONGEST_SHAPED = 2000  # and so no number is too long for int()


class Table:
    """No field has a default, so that a file cut short is never taken for a whole one."""

    def __init__(self, fields: dict[str, Any], where: str = "") -> None:
        self._unread, self._where = dict(fields), where

    def __contains__(self, key: str) -> bool:
        return key in self._unread

    def read(self, reader: Callable[["Table"], T]) -> T:
        """`reader` must take every field: one that we do not know might change the build."""
        value = reader(self)
        if self._unread:
            raise ValueError(f"{self._where}{min(self._unread)} is not a field of its format")
        return value

    def value(self, key: str, kind: type[T]) -> T:
        if key not in self._unread:
            raise ValueError(f"{self._where}{key} is missing")
        return self._typed(key, self._unread.pop(key), kind)

    def text(self, key: str, shape: str = _ANY) -> str:
        return self._shaped(key, self.value(key, str), shape)

    def optional_text(self, key: str, shape: str = _ANY) -> str | None:
        return self.text(key, shape) if key in self else None

    def texts(self, key: str, shape: str = _ANY) -> tuple[str, ...]:
        return tuple(self._shaped(key, each, shape) for each in self.value(key, list))

    def mapping(self, key: str, shape: str) -> dict[str, str]:
        return {
            self._shaped(key, name, shape): self._shaped(key, each, shape)
            for name, each in self.value(key, dict).items()
        }

    def table(self, key: str, reader: Callable[["Table"], T]) -> T:
        return Table(self.value(key, dict), f"{self._where}{key}.").read(reader)

    def tables(self, key: str, reader: Callable[["Table"], T]) -> tuple[T, ...]:
        return tuple(
            Table(self._typed(key, each, dict), f"{self._where}{key}.").read(reader)
            for each in self.value(key, list)
        )

    def _typed(self, key: str, value: object, kind: type[T]) -> T:
        if type(value) is not kind:
            raise ValueError(f"{self._where}{key} has the wrong type")
        return value

    def _shaped(self, key: str, value: object, shape: str) -> str:
        text = self._typed(key, value, str)
        if shape != _ANY and (len(text) > _LONGEST_SHAPED or not re.fullmatch(shape, text)):
            raise ValueError(f"{shorten(text)!r} is no valid {self._where}{key}")
        return text

"""Reads parts of a file on the package index without downloading the rest."""

import io
from typing import Any

import requests

from provisioner.network.index import IndexFile

_BLOCK = 1 << 20  # sources lie side by side in a wheel, so one request brings hundreds


class _RemoteFile(io.RawIOBase):
    """A file on a server that answers range requests."""

    def __init__(self, file: IndexFile) -> None:
        self._url, self._size = file.url.reveal(), file.size
        self._position = 0
        self._session = requests.Session()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        last = min(self._position + len(buffer), self._size) - 1
        if last < self._position:
            return 0
        headers = {"Range": f"bytes={self._position}-{last}"}
        with self._session.get(self._url, headers=headers, stream=True, timeout=300) as response:
            if response.status_code != requests.codes.partial_content:
                raise OSError(f"The index answered a range request with {response.status_code}.")
            count = len(response.content)
            buffer[:count] = response.content
        self._position += count
        return count


def open_remote(file: IndexFile) -> io.BufferedReader:
    return io.BufferedReader(_RemoteFile(file), _BLOCK)

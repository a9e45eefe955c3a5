"""What a folder holds, read once, whichever framework it turns out to be for."""

from functools import cached_property
from pathlib import Path, PurePosixPath

from provisioner.readers.folder.lists import find_lists
from provisioner.readers.folder.scripts import read_scripts
from provisioner.readers.folder.unused import LiveCode
from provisioner.readers.folder.walk import walk
from provisioner.readers.lists.files import read_manifest
from provisioner.readers.lists.listing import Listing


class Folder:
    def __init__(self, given: Path) -> None:
        self.given, self.tree = given, walk(given)
        self.scripts, self.script_facts = read_scripts(self.tree)
        self.lists = find_lists(self.tree)
        self._listings: dict[PurePosixPath, Listing] = {}

    @cached_property
    def live(self) -> LiveCode:
        return LiveCode(self.tree, self.scripts)

    def listing(self, path: PurePosixPath) -> Listing:
        if path not in self._listings:
            self._listings[path] = read_manifest(self.tree.root / path, within=self.tree.root)
        return self._listings[path]

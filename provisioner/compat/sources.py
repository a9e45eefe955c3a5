"""Where a project comes from, when that is a folder or a git repository and not an index."""

from dataclasses import dataclass, field

from packaging.markers import Marker

from provisioner.compat.plan import Note, NoteKind

GIT = "git+"
LOCAL_GIT = f"{GIT}file:"


@dataclass(frozen=True, kw_only=True)
class Source:
    """A lock holds the fields that are compared. The rest belong to this machine and this run."""

    location: str  # a relative path; or git+ and a URL without credentials; or git+file: and a path
    revision: str = ""
    subdirectory: str = ""
    extras: tuple[str, ...] = ()
    # The absolute path, or the URL with its credentials.
    address: str | None = field(default=None, compare=False, repr=False)
    name: str | None = field(default=None, compare=False)
    marker: Marker | None = field(default=None, compare=False)
    where: str | None = field(default=None, compare=False)  # its line in a list

    @property
    def is_git(self) -> bool:
        return self.location.startswith(GIT)

    @property
    def path(self) -> str | None:
        """The folder or repository, relative to where envforge ran. None for a remote one."""
        is_remote = self.is_git and not self.location.startswith(LOCAL_GIT)
        return None if is_remote else self.location.removeprefix(LOCAL_GIT)

    @property
    def label(self) -> str:
        return self.name or (f"the project in {self.path!r}" if self.path else "a project")

    @property
    def note(self) -> Note:
        origin = "comes from git" if self.is_git else "is editable"
        rest = f"{origin}; what it requires is added when the plan is locked."
        label = self.label if self.name else self.label[0].upper() + self.label[1:]
        cited = self.where and f"{label} ({self.where}) {rest}"
        return Note(NoteKind.REASON, f"{label} {rest}", self.name, cited)

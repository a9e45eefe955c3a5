"""How long jobs tell the caller what is happening."""

INSTALLING = "Installing"  # it advances by whole packages, so its pace foretells nothing


class Progress:
    """Ignores everything. The CLI overrides it; methods may be called from any thread."""

    def say(self, message: str) -> None:
        """A line worth keeping."""

    def start(self, task: str, total_bytes: int | None = None) -> None:
        """A task begins."""

    def advance(self, task: str, byte_count: int) -> None:
        """A task got further, or fell back if the count is negative."""

    def finish(self, task: str) -> None:
        """A task ended."""


SILENT = Progress()

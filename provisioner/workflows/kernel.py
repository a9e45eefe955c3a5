"""kernel."""

from provisioner.prefix import registration, replacement
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.registration import KERNEL
from provisioner.workflows.change import ChangeOptions, Revision, add


def register(prefix: Prefix, options: ChangeOptions) -> tuple[str | None, Revision | None]:
    """The kernel's name, or None if adding what it needs failed its checks; and that change."""
    replacement.require_environment(prefix)
    inventory = take_inventory(prefix)
    change = None if inventory.find(KERNEL) else add([KERNEL], None, prefix, options)
    if change and change.difference and not change.is_applied:
        return None, change
    title = inventory.lock.plan.title if inventory.lock else f"Python {inventory.python}"
    return registration.register_kernel(prefix, title), change

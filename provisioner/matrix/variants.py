"""Releases whose wheels bring their own CUDA, and come in a variant for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from provisioner.matrix.releases import CPU, OFFICIAL, Kernels, Release, Stack
from provisioner.system.platforms import Platform


@dataclass(frozen=True, kw_only=True)
class Variant:
    releases: tuple[str, ...]
    build: str
    platforms: tuple[Platform, ...]
    stack: Stack | None
    kernels: Kernels | None

    def of(self, release: Release) -> Release:
        """One from the makers' index has files only for its own platforms."""
        if self.build != OFFICIAL:
            patches = {
                name: tuple(
                    replace(e, pythons={p: v for p, v in e.pythons.items() if p in self.platforms})
                    for e in found
                )
                for name, found in release.patches.items()
            }
            release = replace(release, build=self.build, is_variant=True, patches=patches)
        if self.stack is None or self.kernels is None:
            return release
        return replace(
            release,
            gpu_platforms=self.platforms,
            built_with=self.stack.toolkit,
            minimum_cudnn=self.stack.cudnn,
            stacks=(self.stack,),
            kernels=(replace(self.kernels, patches=SpecifierSet()),),
        )


def with_variants(release: Release, variants: Sequence[Variant]) -> Release:
    """The newest CUDA comes first."""

    def order(each: Release) -> tuple[bool, object]:
        return each.build != CPU, each.built_with.version

    others = (each.of(release) for each in variants if each.build != OFFICIAL)
    return replace(release, variants=tuple(sorted(others, key=order, reverse=True)))

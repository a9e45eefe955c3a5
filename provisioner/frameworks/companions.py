"""What a version of Keras, NumPy or another companion says of the release."""

from packaging.specifiers import SpecifierSet

from provisioner.matrix.releases import Matrix, Release
from provisioner.requirements import overlap, series


def telling_names(matrix: Matrix) -> set[str]:
    rules = (rule for each in matrix.releases for rule in (*each.caps, *each.companions))
    provided = (name for each in matrix.releases for name in each.provides)
    return {*(rule.name for rule in rules), *provided, *matrix.framework.same_minor}


def goes_with(release: Release, name: str, wanted: SpecifierSet) -> bool:
    if name in (*release.framework.same_minor, *release.provides):
        return overlap(wanted, series(release.version))
    if caps := [each.specifier for each in release.caps if each.name == name]:
        return overlap(wanted, *caps)
    for companion in (each for each in release.companions if each.name == name):
        # A later patch of it serves the same release.
        loose = (
            f"=={'.'.join(each.version.split('.')[:2])}.*" if each.operator == "==" else str(each)
            for each in companion.specifier
        )
        return overlap(wanted, SpecifierSet(",".join(loose)))
    return not name.startswith((f"{release.framework.module}-", f"{release.framework.short}-"))

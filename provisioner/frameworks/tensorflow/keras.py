"""Before 2.5 and from 2.16 on, several versions of Keras go with one release. The code picks."""

from collections.abc import Sequence
from dataclasses import replace

from provisioner.frameworks.interface import Interface
from provisioner.matrix.releases import Release
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.requirements import named, pin_of


def stated_keras(constraints: Sequence[Constraint]) -> Constraint | None:
    """A list's range, or else the last version that the most trusted document names."""
    for each in constraints:
        if each.name != "keras" or each.strength is Strength.TYPED:
            continue
        if each.topic is Topic.LIST and each.requirement.specifier:
            return each
        if each.topic is Topic.STATEMENT and each.exact:
            return replace(each, requirement=named("keras", f"=={each.exact}"), wording=None)
    return None


def with_keras(
    constraints: Sequence[Constraint], interface: Interface, release: Release
) -> tuple[list[Constraint], list[Fact]]:
    stated, best = stated_keras(constraints), interface.keras_for(release)
    pin = stated and pin_of(stated.requirement)

    def for_the_code(specifier: str, strength: Strength) -> Constraint:
        keras = named("keras", specifier)
        found = Constraint(
            requirement=keras, strength=strength, origin="the code", topic=Topic.CODE
        )
        return replace(found, is_vital=any(e.is_vital for e in constraints if e.name == "keras"))

    if (floor := interface.keras_floor(release)) and not pin:
        version, used = floor
        fact = Fact(Topic.CODE, used.label, f"needs Keras {version}", used.where, Effect.DECIDED)
        return [*constraints, for_the_code(f">={version}", Strength.WRITTEN)], [fact]
    is_met = bool(best and interface.is_wanted(best))
    is_listed = stated and stated.topic is Topic.LIST and stated.purpose is not Purpose.LIMIT
    if best is None or (is_met and pin and is_listed):
        return list(constraints), []
    taken = pin if is_met and pin and pin.count(".") == 2 else best
    others = [e for e in constraints if e.name != "keras" or e.strength is Strength.TYPED]
    conclusion = "is taken" if is_met else f"loses to {best}, which suits the code and release"
    effect = Effect.DECIDED if is_met else Effect.LOST
    facts = [stated.fact(conclusion, effect, Topic.LIST)] if stated else []
    return [*others, for_the_code(f"=={taken}", Strength.RECORDED)], facts

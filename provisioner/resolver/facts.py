"""What became of each piece of evidence: whether it decided, or to what it lost."""

from collections.abc import Iterator, Sequence

from provisioner.lockfile import shipped
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.evidence import Effect, Fact, Role, Topic
from provisioner.resolver.preferences import Preference, narrowed
from provisioner.resolver.ranking import Ranking


def span(matrix: Matrix, releases: Sequence[Release]) -> str:
    first, last = releases[0], releases[-1]
    if first is last:
        return str(first.version)
    if first is matrix.releases[0]:
        return f"{last.version} or older"
    is_open = last is matrix.releases[-1]
    return f"{first.version} or newer" if is_open else f"{first.version} to {last.version}"


def facts_of(ranking: Ranking, release: Release, *, is_learnt: bool) -> Iterator[Fact]:
    """`release` is the matrix's own, whatever the route."""
    own = ranking.unbridged or ranking
    written_for = own.ideal if ranking.unbridged else release
    yield from code_facts(own, written_for)
    yield from _preference_facts(own, written_for)
    yield from _date_facts(own, written_for)
    if not (is_learnt or ranking.unbridged):
        yield from _machine_facts(ranking, release)
    yield from ranking.pythons_of(release).facts
    if ranking.interface:
        yield from ranking.interface.lacking_facts(release)
    imported = [each for each in ranking.request.constraints if each.topic is Topic.IMPORT]
    brought = {*shipped.dependency_names(release), *release.provides} if imported else ()
    for each in imported:
        if each.name in brought:
            yield each.fact(f"comes with {release.framework}", Effect.NOTED)
        else:
            yield each.fact(f"is in the package {each.name}", Effect.DECIDED)


def code_facts(ranking: Ranking, release: Release) -> Iterator[Fact]:
    """The names at either end of what the main code allows."""
    releases, interface = ranking.matrix.releases, ranking.interface
    if interface is None:
        return
    allowed = interface.best(releases, roles=1)
    for end, step in ((allowed[-1], 1), (allowed[0], -1)):
        beyond = releases.index(end) + step
        if used := 0 <= beyond < len(releases) and interface.obstacle(releases[beyond], end):
            conclusion = f"needs {end.title} or {'older' if step > 0 else 'newer'}"
            effect = Effect.DECIDED if step > 0 or release is end else Effect.NOTED
            if (releases.index(release) - beyond) * step >= 0:
                demands = () if ranking.request.version else ranking.demands
                rival = next(
                    (each.label for each in (*ranking.binding, *demands)), release.framework.option
                )
                conclusion, effect = f"{conclusion}, and loses to {rival}", Effect.LOST
            yield Fact(Topic.CODE, used.label, conclusion, used.where, effect)
    for used in (each for each in interface.unreached if each.role is Role.MAIN):
        rival = ranking.preferences[0].constraint.label
        place = "a branch that may never run" if used.is_reached else "code that nothing calls"
        conclusion = f"is only in {place}, so it loses to {rival}"
        yield Fact(Topic.CODE, used.label, conclusion, used.where, Effect.LOST)


def _preference_facts(ranking: Ranking, release: Release) -> Iterator[Fact]:
    releases, winner = ranking.allowed if ranking.interface else ranking.open, None
    for each in ranking.preferences:
        constraint, left = each.constraint, list(filter(each.admits, releases))
        is_direct = constraint.name in ranking.matrix.distributions
        if not each.releases:
            yield constraint.fact("matches no release that envforge builds", Effect.LOST)
        elif each.admits(release):
            is_telling = len(left) < len(releases) or (is_direct and constraint in ranking.binding)
            verb = "names" if len(each.releases) == 1 else "allows"
            conclusion = f"{verb} {release.framework} {span(ranking.matrix, each.releases)}"
            yield constraint.fact(conclusion, Effect.DECIDED if is_telling else Effect.NOTED)
        elif is_direct or ranking.interface:  # a list's own pins are told of where they move
            yield constraint.fact(f"loses to {_rival(ranking, each, winner)}", Effect.LOST)
        if 0 < len(left) < len(releases) or (is_direct and constraint in ranking.binding):
            releases, winner = left, each


def _rival(ranking: Ranking, loser: Preference, winner: Preference | None) -> str:
    own = list(filter(loser.admits, ranking.open))
    if not own:
        firmer = [*ranking.binding, *(() if ranking.request.version else ranking.demands)]
        return firmer[0].label if firmer else "the command line"
    if loser.admits(ranking.ideal):
        return "what fits the machine" if ranking.why_not(ranking.ideal) else "what fits the rest"
    if winner and any(map(loser.admits, ranking.allowed)):
        return winner.constraint.label
    used = ranking.interface and ranking.interface.obstacle(own[-1], ranking.ideal)
    return f"the code, which uses {used.label}" if used else "the code"


def _date_facts(ranking: Ranking, release: Release) -> Iterator[Fact]:
    request, period = ranking.request, ranking.period
    is_open = not ranking.wants_newest and len(narrowed(ranking.allowed, ranking.preferences)) > 1
    if period and (is_open or request.period):
        conclusion = f"dates from {period.day:%B %Y}, going by {period.basis}"
        if is_open and not request.as_of:
            if ranking.ideal is not ranking.of_day(period.day) and period.last_change:
                conclusion += f", and its main code was changed in {period.last_change:%B %Y}"
            conclusion += f"; {ranking.ideal.version} is the nearest release to then that suits it"
        subject = "The list"
        if request.period:
            subject = "The code" if request.usage or request.code else "The file"
        yield Fact(Topic.DATE, subject, conclusion, period.where, Effect.DECIDED)
    elif not is_open or request.as_of:
        return
    elif request.usage or not ranking.preferences:
        choice = f"{release.framework.option} or --as-of chooses"
        conclusion = f"shows no date, so it gets {ranking.ideal.version}; {choice}"
        yield Fact(Topic.DATE, "The project", conclusion, effect=Effect.UNMET)
    else:
        yield from _open_range_facts(ranking, release)


def _open_range_facts(ranking: Ranking, release: Release) -> Iterator[Fact]:
    """For a list that allows a release from after a break that its code cannot have known."""
    stated = [each for each in ranking.binding if each.name != "python"]
    clauses = [(clause, each) for each in stated for clause in each.requirement.specifier]
    if not clauses or any(clause.operator not in (">=", ">", "!=") for clause, _ in clauses):
        return  # its author set the upper end
    floor = ranking.open[0].version
    for era in [each for each in release.framework.eras if floor < each.first <= release.version][
        :1
    ]:
        last = [each for each in ranking.matrix.releases if each.version < era.first][-1]
        conclusion = (
            f"has no upper limit, and {era.change}. "
            f"Add {last.framework.option} {last.version} --as-of {last.last_patch.date} "
            "if the code is older than that"
        )
        yield clauses[0][1].fact(conclusion, Effect.UNMET)


def _machine_facts(ranking: Ranking, release: Release) -> Iterator[Fact]:
    ideal, title = ranking.ideal, f"{release.title}"
    if release.version == ideal.version:
        return
    if ranking.wants_newest:
        ideal = ranking.open[ranking.open.index(release) + 1]
    obstacle = ranking.why_not(ideal)
    why = f"{obstacle.summary} {obstacle.cause}" if obstacle else "Your pins rule out the others"
    kind = "newest release" if ranking.wants_newest else "nearest release that suits it and"
    conclusion = f"is the {kind} that fits. {why.strip().rstrip('.')}"
    is_risky = not ranking.wants_newest and release.era != ideal.era
    if is_risky:
        names = "has the names that the code uses, and " if ranking.interface else ""
        conclusion += f". It {names}may behave differently"
    yield Fact(Topic.MACHINE, title, conclusion, None, Effect.UNMET if is_risky else Effect.DECIDED)

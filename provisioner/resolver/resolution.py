"""A request -> its best candidate -> a plan, with what the solver needs to lock it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from packaging.version import Version

from provisioner.frameworks.tensorflow.keras import with_keras
from provisioner.matrix.fit import Fit, FitKind
from provisioner.matrix.releases import OFFICIAL, Matrix
from provisioner.model.amendment import Amendable, Amendment
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.model.plan import Change, GpuFit, Note, NoteKind, Plan
from provisioner.model.request import Gpu, Request, Target
from provisioner.requirements import named
from provisioner.resolver import explanation, guests, notes, refusals
from provisioner.resolver.bridging import bridged_if_needed, with_nvcc, written_for
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.facts import facts_of
from provisioner.resolver.operators import operator_facts
from provisioner.resolver.packages import Wanted, is_about_a_package, wanted_for
from provisioner.resolver.ranking import Ranking
from provisioner.resolver.rules import PackageRules, package_rules

_MOST_REFUSALS = 4  # in a row, that one hint answers


@dataclass(frozen=True)
class Resolution:
    ranking: Ranking
    asked: Request  # the ranking's, with what has been learnt since
    request: Request  # as a lock keeps it: the constraints that hold for this candidate
    candidate: Candidate
    wanted: Wanted
    rules: PackageRules
    plan: Plan

    def amended(self, amendment: Amendment) -> "Resolution":
        """For the same candidate."""
        return conclude(self.ranking, self.candidate, amendment.applied_to(self.asked))

    def from_pypi(self) -> "Resolution":
        """The best that needs no variant."""
        target = replace(self.ranking.target, is_pypi_only=True)
        return resolve(self.ranking.matrix, self.asked, target)

    def under(self, constraints: Iterable[Constraint]) -> "Resolution":
        asked = replace(self.asked, constraints=tuple(constraints))
        return conclude(self.ranking, self.candidate, asked)

    def wanted_on(self, python: Version) -> Wanted:
        """Markers give each Python its own packages and pins."""
        marked = [each for each in self.asked.constraints if each.requirement.marker]
        if not marked or python == self.candidate.python:
            return self.wanted
        constraints = tuple(dict.fromkeys([*self.request.constraints, *marked]))
        request = replace(self.request, constraints=constraints)
        return wanted_for(self.ranking.matrix, request, replace(self.candidate, python=python))

    def moved_to(self, candidate: Candidate, for_python: str, for_release: str) -> "Resolution":
        """Each difference from this one is learnt, with its cause."""
        learnt = {each.name: each for each in self.asked.learnt}
        for name, before, after, cause in (
            (
                self.plan.framework.module,
                self.candidate.patch.version,
                candidate.patch.version,
                for_release,
            ),
            ("python", self.candidate.python, candidate.python, for_python),
        ):
            if before != after:
                pin = named(name, f"=={after}")
                learnt[name] = Constraint(requirement=pin, strength=Strength.LEARNT, origin=cause)
        read = [each for each in self.asked.constraints if each.strength is not Strength.LEARNT]
        asked = replace(self.asked, constraints=(*read, *learnt.values()))
        return conclude(self.ranking, candidate, asked)


def resolve(
    matrix: Matrix, request: Request, target: Target, *, must_build: bool = True
) -> Resolution:
    try:
        return _resolve(matrix, request, target, must_build)
    except Amendable as refusal:
        ranking = Ranking(matrix, request, target)
        refusal.amendments = tuple(
            replace(_completed(ranking, each), framework=matrix.framework)
            for each in refusal.amendments
        )
        raise


def _completed(ranking: Ranking, amendment: Amendment) -> Amendment:
    """With the changes to the user's packages that it would be refused for in its turn."""
    for _ in range(_MOST_REFUSALS):
        amended = ranking.amended(amendment)
        try:
            _resolve(ranking.matrix, amended.request, amended.target, must_build=True)
        except Amendable as refusal:
            if refusal.amendments and refusal.amendments[0].names:
                amendment = amendment.then(refusal.amendments[0])
                continue
        break
    return amendment


def _resolve(matrix: Matrix, request: Request, target: Target, must_build: bool) -> Resolution:
    request = _with_listed_build(matrix, request, target)
    ranking = Ranking(matrix, request, target, must_build=must_build)
    refusals.require_a_release(ranking)
    ranking = with_nvcc(ranking) or bridged_if_needed(ranking)
    if ranking.first is None:
        raise refusals.nothing_fits(ranking)
    refusals.require_served(ranking, ranking.first.release)
    return conclude(ranking, ranking.first, ranking.request)


def _with_listed_build(matrix: Matrix, request: Request, target: Target) -> Request:
    """Where no code was read, the list's name for the framework says which build is meant."""
    stated = {e.name: e for e in request.constraints if e.name in matrix.distributions}
    if request.usage or request.cpu:
        return request

    def told(changed: Request, name: str, conclusion: str) -> Request:
        fact = Fact(Topic.LIST, "The list", f"has {name}{conclusion}", effect=Effect.DECIDED)
        return replace(changed, evidence=(*request.evidence, fact))

    for build in () if request.is_build_typed else matrix.builds.values():
        theirs = replace(request, route=replace(request.route, build=build.name))
        if build.packages[0] in stated and Ranking(matrix, theirs, target).first:
            return told(theirs, build.packages[0], f"; --build {OFFICIAL} replaces it")
    is_for_gpu = target.is_named or request.route.cuda or request.route.build != OFFICIAL
    for_cpu = matrix.framework.cpu_name
    if list(stated) == [for_cpu] and not is_for_gpu:
        conclusion = ", so CUDA is left out; --gpu brings it in"
        return told(replace(request, cpu=True), for_cpu, conclusion)
    return request


def conclude(ranking: Ranking, candidate: Candidate, asked: Request) -> Resolution:
    """The only place where a plan is made."""
    matrix, target, interface = ranking.matrix, ranking.target, ranking.interface
    release = matrix.release_of(candidate.release.version)
    assert release
    request, facts = asked, [*facts_of(ranking, release, is_learnt=bool(asked.learnt))]
    if own := written_for(ranking):
        asked = request = replace(asked, route=replace(asked.route, written_for=own.version))
    if interface:
        constraints, keras_facts = with_keras(asked.constraints, interface, candidate.release)
        code = asked.code and interface.with_names(asked.code, release)
        request = replace(asked, constraints=tuple(constraints), code=code)
        facts += keras_facts
    wanted = wanted_for(matrix, request, candidate)
    refusals.require_packages(wanted, candidate)
    if not request.allow_unsupported:
        guests.require_a_fit(
            (e for e in wanted.required if e.name not in wanted.movable), candidate, target
        )
    rules = package_rules(matrix, candidate, request, wanted)
    if timely := [each for each in wanted.constraints if each.before and each.wording]:
        versions = " and ".join(f"{each.name}{each.ranges[0]}" for each in timely)
        facts.append(timely[0].fact(f"gets {versions}", Effect.DECIDED))
    idle = [each for each in wanted.left_out if asked.code and not each.is_loss]
    facts += (
        Fact(Topic.LIST, each.name, f"is left out: {each.reason}", each.where) for each in idle
    )
    facts += [*operator_facts(asked.usage, candidate), *asked.evidence]
    # After a move, neither the patch nor the Python is there for being the newest.
    # And a project's plan is long enough with what decided.
    reasons = [] if asked.learnt or asked.code else list(explanation.newest(ranking, candidate))
    reasons += explanation.reasons(ranking, candidate, wanted)
    warnings = dict.fromkeys(explanation.warnings(ranking, candidate, wanted))
    stack = candidate.stack
    plan = Plan(
        framework=matrix.framework,
        version=candidate.patch.version,
        distribution=candidate.distribution,
        python=candidate.python,
        cuda=stack.toolkit.version if stack else None,
        cudnn=stack.cudnn if stack else None,
        platform=candidate.platform,
        minimum_driver=candidate.minimum_driver,
        gpus=tuple(map(_gpu_fit, target.gpus, candidate.fits)),  # a CPU plan has no fits
        packages=tuple(sorted(wanted.own)),
        notes=(
            *notes.on_facts(facts),
            *_moves(ranking, candidate, asked),
            *(Note(NoteKind.REASON, text) for text in reasons),
            *(Note(NoteKind.WARNING, text) for text in warnings),
            *notes.on_omissions(e for e in wanted.left_out if e not in idle),
            *rules.notes,
        ),
        repairs=candidate.release.repairs,
        route=replace(request.route, build=candidate.release.build),
        evidence=tuple(facts),
    )
    on_stack = [each for each in request.constraints if not is_about_a_package(matrix, each)]
    held = (*on_stack, *wanted.constraints)
    kept = replace(request, constraints=held, usage=None, left_out=(), evidence=(), compilers=False)
    return Resolution(ranking, asked, kept, candidate, wanted, rules, plan)


def _gpu_fit(gpu: Gpu, fit: Fit) -> GpuFit:
    kind = FitKind.UNKNOWN if fit.is_impossible else fit.kind
    return GpuFit(name=gpu.name, compute_capability=gpu.compute_capability, fit=kind)


def _moves(ranking: Ranking, candidate: Candidate, asked: Request) -> Iterator[Note]:
    first = ranking.first or candidate
    own = ranking.matrix.framework
    for each in (e for e in asked.learnt if e.name in (own.module, "python")):
        title, before, after = own.title, first.patch.version, candidate.patch.version
        if each.name == "python":
            title, before, after = "Python", first.python, candidate.python
        if before != after:
            change = Change(each.name, each.origin, str(before), str(after))
            text = f"{title} {after} takes the place of {before}: {each.origin}."
            yield Note(NoteKind.REASON, text, changes=(change,))
    if ranking.falls_back_to_cpu(candidate.release):
        usual = candidate.release.stacks[0]
        lack = f"CUDA {usual.toolkit.version} is not packaged"
        if usual.is_packaged:
            lack = "its GPU build needs a driver"
        cause = f"{lack}, and no GPU is present or named"
        change = Change("cuda", cause, str(usual.toolkit.version))
        yield Note(NoteKind.WARNING, f"This is a CPU build: {cause}.", changes=(change,))

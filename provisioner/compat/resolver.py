"""Request + Target + Matrix -> Plan."""

import re
from dataclasses import dataclass, replace

from provisioner.compat import explanation
from provisioner.compat.choice import Choice, Obstacle, choose
from provisioner.compat.fit import FitKind
from provisioner.compat.matrix import Matrix, Release
from provisioner.compat.package_rules import PackageRules, package_rules
from provisioner.compat.plan import GpuFit, Note, NoteKind, Plan
from provisioner.compat.request import Request, Target, parse_version_range
from provisioner.errors import InputError, NothingFitsError


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A chosen stack. Whoever knows more of the user's packages adds to it before `conclude`."""

    request: Request
    target: Target
    choice: Choice
    passed_over: Obstacle | None = None  # what ruled out the next newer release
    packages: frozenset[str] = frozenset()  # the user's own
    clues: tuple[Note, ...] = ()  # what led to the request, shown before the resolver's notes
    remarks: tuple[Note, ...] = ()  # shown after them


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """A plan, with what the solver needs to turn it into a lock."""

    decision: Decision
    rules: PackageRules
    plan: Plan

    @property
    def request(self) -> Request:
        return self.decision.request

    @property
    def choice(self) -> Choice:
        return self.decision.choice


def resolve(matrix: Matrix, request: Request, target: Target) -> Resolution:
    return conclude(matrix, decide(matrix, request, target))


def decide(matrix: Matrix, request: Request, target: Target) -> Decision:
    def decision(choice: Choice, passed_over: Obstacle | None = None) -> Decision:
        names = frozenset(each.name for each in (*request.requirements, *request.conda_packages))
        return Decision(
            request=request, target=target, choice=choice, passed_over=passed_over, packages=names
        )

    candidates = _matching_releases(matrix, request.version)
    refused: list[Choice | Obstacle] = []
    for release in candidates:
        outcome = choose(matrix, release, request, target)
        if isinstance(outcome, Choice) and outcome.obstacle is None:
            return decision(outcome, _obstacle(refused[-1]) if refused else None)
        refused.append(outcome)
    if request.allow_unsupported:
        for outcome in refused:
            if isinstance(outcome, Choice):
                return decision(outcome)
    raise _refusal(matrix, candidates, refused[0], request, target)


def conclude(matrix: Matrix, decision: Decision) -> Resolution:
    request, target, choice = decision.request, decision.target, decision.choice
    rules = package_rules(matrix, choice, request)
    reasons = list(explanation.reasons(choice, request, target))
    if decision.passed_over:
        why = decision.passed_over.summary
        reasons.insert(0, f"{choice.release.version} is the newest release that fits. {why}")
    warnings = dict.fromkeys(explanation.warnings(matrix, choice, request, target))
    plan = Plan(
        tensorflow=choice.patch.version,
        distribution=choice.distribution,
        python=choice.python,
        cuda=choice.stack.toolkit.version if choice.stack else None,
        cudnn=choice.stack.cudnn if choice.stack else None,
        platform=choice.platform,
        minimum_driver=choice.minimum_driver,
        gpus=tuple(
            GpuFit(
                name=gpu.name,
                compute_capability=gpu.compute_capability,
                fit=FitKind.UNKNOWN if fit.is_impossible else fit.kind,
            )
            for gpu, fit in zip(target.gpus, choice.fits, strict=False)  # a CPU plan has no fits
        ),
        packages=tuple(sorted(decision.packages)),
        notes=(
            *decision.clues,
            *(Note(NoteKind.REASON, text) for text in reasons),
            *(Note(NoteKind.WARNING, text) for text in warnings),
            *decision.remarks,
            *rules.notes,
        ),
    )
    return Resolution(decision=decision, rules=rules, plan=plan)


def _fits(outcome: Choice | Obstacle) -> bool:
    return isinstance(outcome, Choice) and outcome.obstacle is None


def _obstacle(outcome: Choice | Obstacle) -> Obstacle:
    obstacle = outcome.obstacle if isinstance(outcome, Choice) else outcome
    assert obstacle is not None
    return obstacle


def _matching_releases(matrix: Matrix, text: str) -> list[Release]:
    """Newest first."""
    wanted = parse_version_range(text)
    found = [
        release
        for release in reversed(matrix.releases)
        if any(patch.version in wanted for each in release.patches.values() for patch in each)
    ]
    if found:
        return found
    oldest, newest = matrix.releases[0].version, matrix.releases[-1].version
    hint = f"envforge knows {oldest} to {newest}; `envforge matrix` lists them"
    minor = re.search(r"\d+\.\d+", text)
    if minor and (release := matrix.release_of(minor[0])):
        patches = release.patches[release.gpu_distribution]
        hint = f"{release.version} has {', '.join(str(patch.version) for patch in patches)}"
    raise InputError("unknown-version", f"No TensorFlow release matches {text.strip()!r}.", [hint])


def _refusal(
    matrix: Matrix,
    candidates: list[Release],
    outcome: Choice | Obstacle,
    request: Request,
    target: Target,
) -> NothingFitsError:
    obstacle = _obstacle(outcome)
    asked = [matrix.releases.index(release) for release in candidates]
    any_version = replace(request, version="latest")
    fitting = [
        (min(abs(position - each) for each in asked), -position, str(release.version))
        for position, release in enumerate(matrix.releases)
        if _fits(choose(matrix, release, any_version, target))
    ]
    alternatives = [version for *_, version in sorted(fitting)[:5]]
    hints = []
    if alternatives:
        hints.append(f"{alternatives[0]} is the nearest release that fits: --tf {alternatives[0]}")
    hints.extend(hint if hints else hint.removeprefix("or ") for hint in obstacle.hints)
    if not request.cpu and _fits(choose(matrix, candidates[0], replace(request, cpu=True), target)):
        hints.append("--cpu builds this release without GPU support")
    if isinstance(outcome, Choice):
        hints.append("--allow-unsupported builds it anyway")
    message = "\n".join(filter(None, (obstacle.summary, obstacle.cause)))
    if len(candidates) > 1:
        message = f"No release that matches {request.version!r} fits.\n{message}"
    hints = hints or ["`envforge matrix` lists the releases"]
    return NothingFitsError(obstacle.code, message, hints, alternatives)

"""What the judges of a traceback are given, and what every judge concludes."""

from dataclasses import dataclass, field, replace

from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure, Setting, has_keras_3, spanned
from provisioner.frameworks.tensorflow.eras import KERAS_2
from provisioner.matrix.releases import Matrix, Release

CORE = ("tensorflow", "keras")
OWN = (*CORE, "tf_keras")
# Others, such as a missing file or setting, can be the user's even inside a package.
MISFITS = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "NameError")
NO_CURE = Cure()  # the rule's own is then used


@dataclass(frozen=True)
class Conclusion:
    """Something that holds, for the rules of matrices/diagnoses.toml to name."""

    name: str
    lines: list[str]
    cure: Cure = NO_CURE
    facts: dict[str, str] = field(default_factory=dict)  # for the wording of any finding


def blame(failure: Failure, name: str, cure: Cure = NO_CURE, /, **facts: str) -> Conclusion:
    return Conclusion(name, [failure.quote], replace(cure, facts={**facts, **cure.facts}))


@dataclass(frozen=True)
class Crash:
    chain: tuple[Failure, ...]  # never empty
    name: FailingName | None
    setting: Setting
    matrix: Matrix

    @property
    def last(self) -> Failure:
        return self.chain[-1]

    @property
    def releases(self) -> tuple[Release, ...]:
        """Those that it may have happened on."""
        return self.setting.releases or self.matrix.releases

    @property
    def keras_2_cure(self) -> Cure:
        """No cure, unless it surely ran Keras 3."""
        if not has_keras_3(self.releases[0]):
            return NO_CURE
        return Cure(releases=spanned(self.matrix, KERAS_2), facts={"tf_keras_has_it": ""})

"""--tf1 and --keras2: how a later release runs the code of an earlier one."""

from dataclasses import replace

from provisioner.frameworks.tensorflow.eras import KERAS_2, KERAS_3_FROM, TENSORFLOW_2
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.route import Route
from provisioner.requirements import Rule, pin_of

# The standalone ones that run on TensorFlow 1. Those left out pin a keras-preprocessing that no
# host can live with, or cannot overwrite a saved model.
OLD_KERAS = Rule("keras>=2,<2.4,!=2.2.0,!=2.2.1,!=2.2.2,!=2.2.3")
_ITS_NUMPY = Rule("numpy<2.2")  # it asks whether an empty array is true, as it loads a model
TF_KERAS = Rule("tf-keras")


def bridge_for(release: Release) -> Route | None:
    """The one for code that was written for it."""
    later = (each.bridge for each in release.framework.eras if release.version < each.first)
    return next((Route(tf1=each == "tf1", keras2=each == "keras2") for each in later), None)


def origins(route: Route) -> str:
    """The releases whose code it is for."""
    return f"<{TENSORFLOW_2}" if route.tf1 else KERAS_2


def serves(route: Route, release: Release) -> bool:
    return any(
        e.bridge == route.bridge and release.version >= e.first for e in release.framework.eras
    )


def hosts(matrix: Matrix, route: Route) -> list[Release]:
    """Those on which it has been compared with the original. Oldest first."""
    return [each for each in matrix.releases if matrix.host_of(each) and serves(route, each)]


def lacks(matrix: Matrix, release: Release) -> list[str]:
    """The large parts of TensorFlow 1 that --tf1 does not bring back there."""
    contrib = [] if matrix.host_of(release) else ["tf.contrib"]
    return [*contrib, *(["tf.estimator"] if release.version >= KERAS_3_FROM else [])]


def bridged(matrix: Matrix, release: Release, *, old_keras: bool) -> Release:
    """The release as a bridge changes its packages."""
    host = matrix.host_of(release)
    if host:
        floors = (Rule(str(e).replace("==", ">=")) for e in host.oldest if e.name != "numpy")
        oldest = tuple(each for each in host.oldest if pin_of(each))
        release = replace(release, caps=(*floors, *release.caps), ready=host.ready, oldest=oldest)
    if host and old_keras:
        caps = (_ITS_NUMPY, *(each for each in release.caps if each.name != "keras"), OLD_KERAS)
        release = replace(release, caps=caps, provides=(), overrides=(OLD_KERAS,))
    # `tf.keras` needs a home of its own wherever `keras` is another Keras.
    has_tf_keras = any(each.name == TF_KERAS.name for each in release.companions)
    is_taken = release.overrides or release.version >= KERAS_3_FROM
    own = (Rule(each.name) for each in release.overrides)
    return replace(release, additions=(*own, *([TF_KERAS] if has_tf_keras and is_taken else [])))

"""Which names --tf1 and --keras2 serve, as tools/served_names.py found in real environments."""

from packaging.version import Version

from provisioner.frameworks import api_names
from provisioner.frameworks.api_names import SERVED, Availability
from provisioner.frameworks.tensorflow.eras import KERAS_3_FROM
from provisioner.model.route import Route

# Each stands for its series.
OLD_KERAS = tuple(map(Version, ("2.0.9", "2.1.6", "2.2.4", "2.3.1")))
_FROM_THE_ORIGINALS = ("tensorflow.contrib", "tensorflow.examples")


def column(host: Version, route: Route, keras: Version | None = None) -> Version:
    """The table's name for one environment, such as 2.5+tf1.keras2.2.4."""
    return Version(f"{host}+{route.bridge}{f'.keras{keras}' if keras else ''}")


def standing_for(keras: Version) -> Version:
    return next(each for each in OLD_KERAS if each.release[:2] == keras.release[:2])


def lack(name: str, release: Version, route: Route, keras: Version | None) -> Availability | None:
    """None if the name is served. A release that is no host goes by the last host before it."""
    columns = api_names.releases_of(SERVED)
    hosts = [Version(each.public) for each in columns if each.local == route.bridge]
    alike = [each for each in hosts if (each < KERAS_3_FROM) == (release < KERAS_3_FROM)]
    host = max((each for each in alike if each <= release), default=alike[0])
    if host != release and route.tf1:
        for whole in (each for each in _FROM_THE_ORIGINALS if f"{name}.".startswith(f"{each}.")):
            return api_names.look_up(whole)
    found = api_names.look_up_in(SERVED, name.split("."))
    return found if column(host, route, keras) in found.missing else None

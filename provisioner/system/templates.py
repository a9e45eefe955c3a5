"""Renders the files in templates/."""

import functools
import json
import shlex

import jinja2

from provisioner.system.locations import TEMPLATES


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shell"] = lambda value: shlex.quote(str(value))
    # A JSON string is also a YAML string and a Python string.
    environment.filters["quoted"] = json.JSONEncoder(sort_keys=True).encode
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)

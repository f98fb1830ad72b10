"""A view as an HTML page. It has no script and loads nothing, and its policy tells the browser to refuse both."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tsum_spark.masking import mask_secrets
from tsum_spark.report.formatting import sanitize_text
from tsum_spark.report.view import MAX_BRIEF_CONDITIONS, Figure, View


def render_page(view: View, template: str = "result.html", **context: Any) -> str:
    """Render a page. Another `template` extends result.html with parts made of `context`.

    `context` may hold `build_commands`, which gives the commands to offer for a finding's number, and
    `is_whole_page=False` for a fragment of a notebook, whose styles affect nothing outside it.
    """
    return _get_environment().get_template(template).render(context, view=view)


def _build_generic_commands(number: int | str) -> list[Figure]:
    return [
        Figure("Look inside", f"tsum-spark summarize INPUT --within 'result.json#{number}'"),
        Figure("Look at the rest", f"tsum-spark summarize INPUT --without 'result.json#{number}'"),
    ]


def _sanitize_value(value: object) -> object:
    return sanitize_text(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tsum_spark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        build_commands=_build_generic_commands, max_conditions=MAX_BRIEF_CONDITIONS, is_whole_page=True
    )
    environment.filters["mask_secrets"] = mask_secrets
    return environment

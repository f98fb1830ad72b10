"""Command-line flags, made from the fields of a job's options."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from tsum_spark.errors import InputError, redact_urls
from tsum_spark.options import SINGULAR_FLAGS, FlagSpec, JobOptions, format_option


class CliParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = redact_urls(message)
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser(job: str, model: type[JobOptions]) -> CliParser:
    """Build the parser of `job`. Absent flags stay unset, so that a config file can supply them."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    operands = [
        spec.metavar + "..." * (spec.arity != "one")
        for spec in map(_get_flag_spec, fields.values())
        if spec.positional and spec.metavar
    ]
    usage = f"%(prog)s {' '.join(operands)} [options]"
    parser = CliParser(f"tsum-spark {job}", usage, model.__doc__, argument_default=argparse.SUPPRESS)
    parser.allow_abbrev = False
    advanced = parser.add_argument_group("advanced options")
    for key in dict.fromkeys([*model.usual_options, *fields]):
        is_usual = key in model.usual_options or _get_flag_spec(fields[key]).positional
        _add_flag((parser if is_usual else advanced).add_argument, key, fields[key])
    parser.add_argument("--config", metavar="FILE.toml", help="a file that holds any of these options; flags win")
    return parser


def format_flags(model: type[JobOptions], values: Mapping[str, Any]) -> Iterator[str]:
    """Yield the arguments that set `values`, which are as flags or a config file give them."""
    for key, value in values.items():
        if isinstance(value, bool):
            yield format_option(key, value)
            continue
        if isinstance(value, dict):
            value = [f"{name}={item}" for name, items in value.items() for item in _to_strings(items)]
        items = _to_strings(value)
        for item in [",".join(items)] if _get_flag_spec(model.model_fields[key]).arity == "one" else items:
            yield from [f"{format_option(key)}={item}"] if item.startswith("-") else (format_option(key), item)


def _to_strings(value: Any) -> list[str]:
    return list(map(str, value if isinstance(value, list) else [value]))


def _get_flag_spec(field: FieldInfo) -> FlagSpec:
    return next((item for item in field.metadata if isinstance(item, FlagSpec)), FlagSpec())


def _add_flag(add_argument: Callable[..., object], key: str, field: FieldInfo) -> None:
    flag = _get_flag_spec(field)
    settings: dict[str, Any] = {"help": _format_help(field)}
    if flag.positional:
        add_argument(key, metavar=flag.metavar, nargs="?" if flag.arity == "one" else "*", **settings)
        return
    if field.annotation is bool:
        settings["action"] = argparse.BooleanOptionalAction
    else:
        settings["metavar"] = flag.metavar
        settings |= {"one": {}, "many": {"action": "extend", "nargs": "+"}, "repeats": {"action": "append"}}[flag.arity]
    names = [name for name in (SINGULAR_FLAGS.get(key), key) if name]
    add_argument(*(f"--{name.replace('_', '-')}" for name in names), dest=key, **settings)


def _format_help(field: FieldInfo) -> str:
    has_default = isinstance(field.default, str | int | float) and not isinstance(field.default, bool)
    return ((field.description or "") + (f" (default: {field.default})" if has_default else "")).replace("%", "%%")

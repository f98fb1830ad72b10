"""The machinery behind every job's options: one pydantic model gives its keywords, its flags and its config keys."""

import difflib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from tsum_spark.errors import InputError, redact_urls

ModelT = TypeVar("ModelT", bound=BaseModel)
Function = TypeVar("Function", bound=Callable[..., Any])

# A flag that repeats is singular, and its keyword is plural.
SINGULAR_FLAGS = {"hierarchies": "hierarchy", "strategies": "strategy"}
_is_command_line: ContextVar[bool] = ContextVar("is_command_line", default=False)


class JobOptions(BaseModel):
    """The base of all options. Each field is a Python keyword, a flag and a config key."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    # The options that a job's `--help` lists first, in this order. All others come under "advanced options".
    usual_options: ClassVar[tuple[str, ...]] = ()

    def extract(self, model: type[ModelT]) -> ModelT:
        """Return the options that `model` has too, as an instance of it."""
        shared = self.model_fields_set & model.model_fields.keys()
        return model.model_construct(shared, **{name: getattr(self, name) for name in shared})


@dataclass(frozen=True)
class FlagSpec:
    """Annotates a field whose flag is other than `--field-name VALUE`."""

    metavar: str | None = None
    arity: Literal["one", "many", "repeats"] = "one"  # `--x A`, `--x A B`, or `--x A --x B`
    positional: bool = False


@contextmanager
def use_command_line_syntax() -> Iterator[None]:
    """Within the block, messages name flags in place of keywords, and commas separate the items of a list."""
    token = _is_command_line.set(True)
    try:
        yield
    finally:
        _is_command_line.reset(token)


def format_option(name: str, value: object = None) -> str:
    """Format an option for a message: `time_format='day-first'` in Python, and `--time-format day-first` in a job."""
    if not _is_command_line.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = SINGULAR_FLAGS.get(name, name).replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}" if value is None else f"--{flag} {value}"


def split_items(value: Any) -> Any:
    """Read one string as a list: of its comma-separated parts in a flag or config, and of itself in Python."""
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()] if _is_command_line.get() else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(split_items)]


def parse_options(
    model: type[ModelT], values: Mapping[str, Any], config_files: Mapping[str, str] | None = None
) -> ModelT:
    """Validate `values`, or raise an `InputError`. `config_files` names the file of each key that came from one."""
    try:
        return model.model_validate(dict(values))
    except ValidationError as error:
        detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise InputError(_describe_error(detail, model, config_files or {})) from None


def document_options(model: type[BaseModel]) -> Callable[[Function], Function]:
    """Show the fields of `model` in the signature and the `Args` of a function that takes them as `**options`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *declared, _ = signature.parameters.values()  # `**options` comes last
        fields = {name: field for name, field in model.model_fields.items() if name not in signature.parameters}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation)
            for name, field in fields.items()
        ]
        entries = "\n".join(f"    {name}: {field.description}." for name, field in fields.items())
        lines = (inspect.getdoc(function) or "").splitlines()
        function.__doc__ = "\n".join(entries if line.lstrip().startswith("**options") else line for line in lines)
        function.__signature__ = signature.replace(parameters=[*declared, *keywords])  # type: ignore[attr-defined]
        return function

    return decorate


def _describe_error(detail: ErrorDetails, model: type[BaseModel], config_files: Mapping[str, str]) -> str:
    reason = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    if not detail["loc"]:
        return f"{reason[0].upper()}{reason[1:]}."
    key = ".".join(part for part in detail["loc"] if isinstance(part, str) and "[" not in part)
    if config_file := config_files.get(str(detail["loc"][0])):
        option = f"{key!r} in {config_file}"
    elif _is_command_line.get():
        option = "INPUT" if key == "inputs" else format_option(key)
    else:
        option = repr(key)
    if detail["type"] == "extra_forbidden":
        known_keys = [field.alias or name for name, field in model.model_fields.items()]
        hint = "".join(f" Did you mean {match!r}?" for match in difflib.get_close_matches(key, known_keys, n=1))
        return f"Unknown {'key' if config_file else 'option'} {option}.{hint}"
    if detail["type"] == "missing":
        return f"{option} is required."
    return f"Bad value {redact_urls(repr(detail['input']))} for {option}: {reason}."

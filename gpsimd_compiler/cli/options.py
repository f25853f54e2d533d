"""What all commands share."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import typer

from gpsimd_compiler.diagnostics import InputError

_Value = TypeVar("_Value")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
MaxInstructions = Annotated[
    int | None, typer.Option(metavar="N", help="Stop a trace that grows past this.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show tracebacks.")]


def group(help: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def repeated(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{help} May be repeated.", show_default=False)


def sharing(shared: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes options of a dataclass's fields. The command gets an instance as its first argument.

    Typer has no groups of options, and reads them only from a signature.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        common = inspect.signature(shared).parameters
        _, *own = inspect.signature(command, eval_str=True).parameters.values()

        def with_options(**given: object) -> None:
            command(shared(**{name: given.pop(name) for name in common}), **given)

        hints = get_type_hints(shared, include_extras=True)
        parameters = [*own, *(p.replace(annotation=hints[p.name]) for p in common.values())]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
        cast(Any, with_options).__signature__ = inspect.Signature(parameters)
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        with_options.__doc__ = command.__doc__
        return with_options

    return decorate


def assignments(
    flag: str, texts: list[str] | None, parse: Callable[[str], _Value]
) -> dict[str, _Value]:
    parsed: dict[str, _Value] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or not name.strip() or not value.strip():
            raise InputError(f"expected NAME=VALUE after {flag}, found '{text}'")
        parsed[name.strip()] = parse(value)
    return parsed


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))

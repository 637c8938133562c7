"""Filling in an HTML page, which holds its pictures and sounds."""

import base64
from pathlib import Path
from typing import Any

import jinja2


def page(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["embedded"] = embedded
    return environment.get_template(f"{template}.html.jinja").render(**values)


def embedded(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"

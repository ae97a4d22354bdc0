from __future__ import annotations

import click

from faircert.cli.common import print_json
from faircert.files.json_schema import json_schema


@click.command("schema")
def command() -> int:
    """Print the JSON Schema of model files, for an editor."""
    print_json(json_schema())
    return 0

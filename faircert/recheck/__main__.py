"""python -S -m recheck MODEL_OR_LEMMA CERTIFICATE

Exits with 0 if all is proved, 1 if something is refuted, 2 for bad input, 3 if something is unknown, 4 for an internal
error, and 5 if the certificate is rejected.
"""

import json
import sys
import traceback
from pathlib import Path
from typing import TextIO

from . import BadInput, Rejected, Source, Unknown, read_toml, recheck
from .rules import Json, require


def say(text: str, stream: TextIO) -> None:
    """Print a line, spelling out whatever in a name could act on the terminal or cannot be shown."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    print(shown.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)


def read_certificate(path: Path) -> Json:
    try:
        certificate: Json = json.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise Rejected("it is not JSON") from None
    require(isinstance(certificate, dict), "it is not a certificate")
    return certificate


def main(arguments: list[str]) -> int:
    if len(arguments) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    model, certificate = map(Path, arguments)
    try:
        source = Source(read_toml(model), model.parent)
        answers = recheck(source, stated := read_certificate(certificate))
    except Rejected as error:
        say(f"REJECTED: {error}.", sys.stderr)
        return 5
    except BadInput as error:
        say(f"Error: {error}.", sys.stderr)
        return 2
    except Unknown as error:
        say(f"UNKNOWN: {error}.", sys.stdout)
        return 3
    if stated["kind"] == "draw":
        seats = f"{stated['cohort']}{', after its replacements' * bool(stated.get('replacements'))}"
        say(f"The draw was repeated. The seed {stated['seed']!r} selects these for {seats}:", sys.stdout)
        say(", ".join(stated["selected"]), sys.stdout)
        say(f"Digest of the inputs, to compare with the one announced: {stated['inputs']}", sys.stdout)
    for name, answer in answers.items():
        note = answer.reason or (
            f"figures not rechecked: {', '.join(answer.passed_over)}" if answer.passed_over else ""
        )
        say(f"{answer.verdict.upper()} {name}" + (f" ({note})" if note else ""), sys.stdout)
    if any(answer.verdict not in (answer.expected, "unknown") for answer in answers.values()):
        return 1
    return 3 if any(answer.verdict == "unknown" for answer in answers.values()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Exception:  # Python's own exit code for a crash is 1, which would read as a refutation.
        traceback.print_exc()
        sys.exit(4)

"""Reading a TOML file that a person wrote, with errors that say where and what to change."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from cofpv_protocol.errors import CofpvError
from cofpv_protocol.session.table import Table

MAX_BYTES = 1 << 20
MAX_DOTS = 8  # in one key, where ours have one. The parser's time and memory go with their square
MAX_WORD_CHARACTERS = 200  # of a key or a number

# Text in quotes of each kind, or a comment. One that is not closed matches too, so that nothing is scanned twice.
_TEXT = re.compile(
    "|".join(
        (
            r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}',
            r"'''(?:[^']|'(?!''))*+'{0,5}",
            r'"(?:[^"\\\n]|\\[^\n])*+"?',
            r"'[^'\n]*+'?",
            r"#[^\n]*",
            r'[“”„](?P<double>[^“”"\n]*+)[“”"]?',
            r"[‘’‚](?P<single>[^‘’'\n]*+)[‘’']?",
        )
    ),
    re.DOTALL,
)

T = TypeVar("T", bound=Table)


def load_toml(kind: type[T], path: Path, if_absent: str = "") -> T:
    try:
        with path.open("rb") as file:
            if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise CofpvError(f"{path} is over 1 MiB, the limit for a TOML file. {if_absent}".strip())
        document = tomllib.loads(_as_typed(re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))))
        return kind.model_validate(document)
    except OSError as error:
        raise CofpvError(f"{path}: {error.strerror}. {if_absent}".strip()) from error
    except UnicodeDecodeError as error:
        raise CofpvError(f"{path.name} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except RecursionError as error:
        raise CofpvError(f"{path.name} is nested too deeply.") from error
    except ValidationError as error:
        raise CofpvError(f"{path.name}: {_first_problem(error, document)}") from error
    except ValueError as error:  # also for a number with thousands of digits
        raise CofpvError(
            f"{path.name} is not valid TOML: {error!s:.300}. Text goes in straight quotes, a path with backslashes in "
            "single ones, and a number takes a decimal point."
        ) from error


def _as_typed(text: str) -> str:
    """With the plain spaces, quotes and minus signs that a word processor replaced. Quoted text is not touched."""
    pieces, syntax, end = [], [], 0
    for found in _TEXT.finditer(text + "\n#"):
        syntax.append(re.sub(r"[^\0-~]", _plain, found.string[end : found.start()]))
        double, single = found["double"], found["single"]
        pieces += [syntax[-1], f'"{double}"' if double is not None else found[0] if single is None else f"'{single}'"]
        end = found.end()
    for word in re.split(r"[\n=,\[\]{}]", "_".join(syntax)):
        if word.count(".") > MAX_DOTS:
            raise RecursionError
        if len(word.strip()) > MAX_WORD_CHARACTERS:
            raise ValueError(f"a key or a number has over {MAX_WORD_CHARACTERS} characters")
    return "".join(pieces).removesuffix("\n#")


def _plain(found: re.Match[str]) -> str:
    letter = found[0]
    if "！" <= letter <= "～":  # the wide forms of an East Asian keyboard
        return unicodedata.normalize("NFKC", letter)
    return "-" if letter in "−–" else {"Zs": " ", "Cf": ""}.get(unicodedata.category(letter), letter)


def _first_problem(error: ValidationError, document: dict[str, Any]) -> str:
    """Pydantic's finding, with a table's index replaced by its id."""
    problem = error.errors()[0]
    place: list[str] = []
    within: Any = document
    for step in problem["loc"]:
        if isinstance(step, int) and isinstance(within, list) and step < len(within):
            within = within[step]
            place[-1] += f' "{within["id"]!s:.80}"' if isinstance(within, dict) and "id" in within else f" {step + 1}"
        elif isinstance(within, dict):
            within = {key.lower(): value for key, value in within.items()}.get(step)
            place.append(str(step))
    text = "is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
    return ": ".join([*place, text])

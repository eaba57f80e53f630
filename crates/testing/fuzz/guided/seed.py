"""Fills the corpus of the `compile` target with small programs, and writes a dictionary of their words beside it.

python crates/testing/fuzz/guided/seed.py FOLDER_OR_ARCHIVE...
"""

from __future__ import annotations

import argparse
import hashlib
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

CORPUS = Path(__file__).resolve().parent / "corpus"
LARGEST_BYTES = 8192


def texts(source: Path) -> Iterator[str]:
    if source.is_dir():
        yield from (file.read_text(errors="replace") for file in sorted(source.rglob("*.mlir")))
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if member.name.endswith(".mlir") and (file := archive.extractfile(member)):
                yield file.read().decode(errors="replace")


def slimmed(text: str) -> str:
    """Without comments or checks. Long constants become requests, which the target answers in any shape and type."""
    text = re.sub(r"^\s*(//|check\.).*\n", "", text, flags=re.MULTILINE)
    request = r"stablehlo.custom_call @data() {has_side_effect = true} : () -> \1"
    text = re.sub(r'stablehlo\.constant dense<["\[][^>]{40,}> : (tensor<\S+>)', request, text)
    return re.sub(r"^ +", "", text, flags=re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    (CORPUS / "compile").mkdir(parents=True, exist_ok=True)
    words: Counter[str] = Counter()
    for source in parser.parse_args().sources:
        for module in (slimmed(part) for text in texts(source) for part in text.split("// -----\n")):
            if len(module) <= LARGEST_BYTES:
                (CORPUS / "compile" / hashlib.sha1(module.encode()).hexdigest()).write_text(module)
                words.update(set(re.findall(r"(?<![\w%@])[#!]?[a-z][a-z_.]{3,40}(?:<| = )?", module)))
    (CORPUS / "mlir.dict").write_text("".join(f'"{word}"\n' for word, _ in words.most_common(600)))


if __name__ == "__main__":
    main()

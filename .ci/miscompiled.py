"""Looks for what Rust 1.95 miscompiles: a comparison with a constant that is both branched on and used as a number.

python .ci/miscompiled.py target/release/deps

Its SimplifyComparisonIntegral pass deletes such a comparison, so the optimised MIR reads a `bool` that nothing sets.
`.ci/emit-mir` makes the build keep that MIR. To mend a finding, branch on the comparison and write each case out.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path


def reads_unset_bool(function: str) -> bool:
    flags = set(re.findall(r"let (?:mut )?(_\d+): bool;", function))
    written = {*re.findall(r"^\s+(_\d+) = ", function, re.MULTILINE), *re.findall(r"&(?:raw )?mut (_\d+)\b", function)}
    return bool(flags.intersection(re.findall(r"(?:copy |move |&)(_\d+)\b", function)) - written)


def main() -> None:
    functions = [text for file in Path(sys.argv[1]).glob("*.mir") for text in re.split(r"\n(?=fn )", file.read_text())]
    findings = [function.partition("\n")[0] for function in functions if reads_unset_bool(function)]
    print(*findings, f"{len(findings)} of {len(functions)} functions read a bool that nothing sets", sep="\n")
    sys.exit(bool(findings) or not functions)


if __name__ == "__main__":
    main()

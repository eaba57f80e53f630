"""The commands and their flags, from their help."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator

FLAG = re.compile(r"^ +(?:(-\w), )?(--[\w-]+)( <\S+>)?")
VALUES = re.compile(r"\[possible values: (.*?)\]")


def facts(tandem: str, command: tuple[str, ...] = ()) -> Iterator[str]:
    text = subprocess.check_output([tandem, *command, "-h"], text=True)
    name = subject = " ".join(["tandem", *command])
    heading = ""
    for line in text.splitlines():
        if line.startswith("Usage:"):
            # What is in brackets may be left out.
            required = re.sub(r"\[.*?\]", "", line).split()[2 + len(command) :]
            yield f"{name} requires only ({re.sub('<.*?>', 'VALUE', ' '.join(required))})"
        elif not line.startswith(" "):
            heading = line
        elif heading == "Commands:":
            if re.match(r"  (?!help )\w", line):
                yield from facts(tandem, (*command, line.split()[0]))
        elif flag := FLAG.match(line):
            short, long, value = flag.groups()
            subject = f"{name} {long}"
            yield subject + (" VALUE" if value else "")
            if short:
                yield f"{subject} is also {short}"
        if values := VALUES.search(line):
            yield from (f"{subject} takes {value}" for value in values[1].split(", "))

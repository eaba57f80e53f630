"""What tandem has to say about a program."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field

from tandem import _native


@dataclass(frozen=True)
class Traffic:
    """What crossed between the halves in one run."""

    messages: int
    bytes: int
    round_trips: int


@dataclass(frozen=True)
class Key:
    """One kind of message. `to` is "host" or "device"."""

    name: str
    to: str
    types: list[str]
    place: str


class Split:
    """The checked halves of a program. `files` has the text of each."""

    def __init__(self, split: _native.Split) -> None:
        self._split = split
        self.keys: list[Key] = [Key(*key) for key in split.keys()]
        self.files: dict[str, str] = dict(split.files())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a folder that `tandem run` and `tandem.load` read."""
        self._split.save(os.fspath(folder))


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why each host op is there and what each crossing costs. It prints as text, and a notebook shows its page."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:80vh;border:0" srcdoc="{page}"></iframe>'


@dataclass(frozen=True)
class Simulation:
    """A sweep in which every seed ended as it should. `faults` says how often each kind fired."""

    seeds: int
    faults: dict[str, int] = field(default_factory=dict)

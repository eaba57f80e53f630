import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, final

_Path = str | os.PathLike[str]
_Functions = Mapping[str, Callable[[list[Tensor]], list[Tensor]]]

__version__: str

class TandemError(RuntimeError):
    kind: str

@final
class Call:
    name: str
    replica: int
    iteration: int
    _result_elements: list[str | None]

@final
class Tensor:
    element: str
    shape: list[int]
    address: int
    is_remote: bool
    def __new__(cls, element: str, shape: Sequence[int], data: Any) -> Tensor: ...
    @staticmethod
    def from_strings(shape: Sequence[int], strings: Sequence[bytes]) -> Tensor: ...
    def contents(self) -> tuple[str, list[int], Any]: ...
    def donated(self) -> Tensor: ...

@final
class Program:
    def __new__(cls, name: str, text: str) -> Program: ...
    @staticmethod
    def open(path: _Path) -> Program: ...
    @staticmethod
    def from_bytes(name: str, data: bytes) -> Program: ...
    def text(self) -> str: ...

@final
class Split:
    def keys(self) -> list[tuple[str, str, list[str], str]]: ...
    def files(self) -> list[tuple[str, str]]: ...
    def save(self, folder: _Path) -> None: ...

@final
class Executable:
    def bind(self, positional: Sequence[Tensor | str], named: Mapping[str, Tensor | str]) -> list[Tensor]: ...
    def keep(self, tensor: Tensor) -> Tensor: ...
    def run(
        self, arguments: Sequence[Tensor], functions: _Functions, recording: _Path | None
    ) -> tuple[list[Tensor], tuple[int, int, int]]: ...

@final
class Runtime:
    def __new__(cls, servers: Sequence[str], settings: dict[str, Any]) -> Runtime: ...
    def load(self, program: Program) -> Executable: ...
    def split(self, program: Program) -> Split: ...
    def explain(self, program: Program, arguments: Sequence[Tensor], functions: _Functions) -> tuple[str, str]: ...
    def simulate(
        self,
        program: Program,
        arguments: Sequence[Tensor],
        recording: _Path,
        seeds: tuple[int, int],
        faults: Sequence[str],
    ) -> list[tuple[str, int]]: ...

@final
class Server:
    url: str
    def __new__(
        cls, address: str, port: int, devices: int, tls: tuple[bytes, bytes] | None, token: str | None
    ) -> Server: ...

def current_call() -> Call: ...
def save_call(folder: _Path, text: bytes, arguments: Sequence[Tensor]) -> None: ...
def main(words: Sequence[str]) -> int: ...

"""Compares the shardings that tandem gives a program's results with those from Shardy's own pipeline, in jaxlib.

JAX_DUMP_IR_TO=programs python ../shared/suites/jax/run.py pjit shard_map
python .ci/result_shardings.py programs
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import jax
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import sdy

from tandem import TandemError, _native
from tandem._jax.sharding_rules import decoded

LEAST_SHARE = 0.98


def as_hlo_sharding(attribute: Any, module: Any) -> Any:
    sharding = sdy.TensorShardingAttr(attribute)
    mesh = sdy.MeshAttr(ir.SymbolTable(module.operation)[sharding.mesh_or_ref.value].attributes["mesh"])
    sizes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
    if not sizes:
        return xla_client.HloSharding.replicate()

    def names(axes: Any) -> tuple[str, ...]:
        return tuple(sdy.AxisRefAttr(axis).name for axis in axes)

    dimensions = [names(sdy.DimensionShardingAttr(it).axes) or None for it in sharding.dimension_shardings]
    unreduced = set(names(sharding.unreduced_axes))
    types = (jax.sharding.AxisType.Explicit,) * len(sizes)
    abstract = jax.sharding.AbstractMesh(tuple(sizes.values()), tuple(sizes), types)
    spec = jax.P(*dimensions, unreduced=unreduced)
    named = jax.NamedSharding(abstract, spec, _logical_device_ids=tuple(mesh.device_ids) or None)
    return named._to_xla_hlo_sharding(len(dimensions))


def by_shardy(module: Any) -> list[Any]:
    passmanager.PassManager.parse("builtin.module(sdy-propagation-pipeline)").run(module.operation)
    main: Any = ir.SymbolTable(module.operation)["main"]
    results: list[Any] = [{}] * len(main.type.results)
    if "res_attrs" in main.attributes:
        results = [*map(ir.DictAttr, main.result_attrs)]
    whole = xla_client.HloSharding.replicate()
    return [as_hlo_sharding(it["sdy.sharding"], module) if "sdy.sharding" in it else whole for it in results]


def by_tandem(name: str, text: str, devices: int) -> list[Any]:
    _, results, _ = _native.Program(name, text).shardings(devices)
    return [xla_client.HloSharding.from_proto(decoded(sharding)) for sharding, _ in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    compared, equal, seen = 0, 0, set()
    for file in sorted(parser.parse_args().folder.glob("*.mlir")):
        with mlir.make_ir_context():
            module = ir.Module.parse(file.read_text())
            text, devices = str(module), ir.IntegerAttr(module.operation.attributes["mhlo.num_partitions"]).value
            if devices == 1 or text in seen:
                continue
            seen.add(text)
            try:
                expected = by_shardy(module)
            except ir.MLIRError:
                print(f"{file.name}: Shardy refuses it")
                continue
        compared += 1
        try:
            found: object = by_tandem(file.name, text, devices)
        except TandemError as error:
            found = error
        equal += found == expected
        if found != expected:
            print(f"{file.name}: Shardy has {expected}, and tandem {found}")
    print(f"equal in {equal} of {compared} different programs on several devices")
    sys.exit(not compared or equal < LEAST_SHARE * compared)


if __name__ == "__main__":
    main()

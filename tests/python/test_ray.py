from pathlib import Path

import numpy as np
import pytest

import tandem

ray = pytest.importorskip("ray")
PROGRAMS = Path(__file__).parents[1] / "programs"
# With one core each, two servers cannot share a node.
NODE = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
X = np.float32([1, 10, 100, 1000])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from ray.cluster_utils import Cluster

    # Without this file, Ray asks the clouds' metadata servers where it is, even with usage statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    patch = pytest.MonkeyPatch()
    patch.setenv("HOME", str(home))

    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 5}
    cluster = Cluster(
        initialize_head=True, head_node_args={**NODE, "include_dashboard": False, "_system_config": quick}
    )
    # Connecting first ties this process to the head, and not to the node that a test kills.
    ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
    worker = cluster.add_node(**NODE)
    yield cluster, worker
    ray.shutdown()
    cluster.shutdown()
    patch.undo()


def shards(**options):
    callbacks = {"cb0": lambda x: x * tandem.current_call().replica}
    return tandem.load(PROGRAMS / "shards.mlir", backend="cpu", callbacks=callbacks, **options)


def test_a_sweep_is_the_same_as_on_one_machine(cluster):
    from tandem.ray import sweep

    options = {"seeds": 400, "faults": ["delay", "device-lost"]}
    simulation = sweep(shards(), X, seeds_per_task=100, **options)
    assert simulation == shards().simulate(X, **options) and simulation.faults["device-lost"] > 0


def test_a_sweep_of_many_more_tasks_than_cores_runs_each_seed_once(cluster):
    from tandem.ray import sweep

    options = {"seeds": 200, "faults": ["delay", "device-lost"]}
    assert sweep(shards(), X, seeds_per_task=3, **options) == shards().simulate(X, **options)


def test_four_replicas_on_two_nodes_outlive_one_of_them(cluster):
    from tandem.ray import DeviceServers, sweep

    cluster, worker = cluster
    with DeviceServers(2, devices=2) as servers:
        program = shards(server=servers.urls)
        assert program(X)[0].tolist() == [6420] * 4

        cluster.remove_node(worker, allow_graceful=False)
        with pytest.raises(tandem.TandemError) as error:
            for _ in range(20_000):  # The actor notices within moments that its node has gone.
                program(X)
        assert error.value.kind == "Unavailable"
        cluster.add_node(**NODE)
        assert shards(server=servers.urls)(X)[0].tolist() == [6420] * 4
    assert sweep(shards(), X, seeds=20).seeds == 20

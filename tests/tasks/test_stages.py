from types import SimpleNamespace

from distributed import Client

from harness import dask_cluster
from reid_core._support.cpus import step_cores
from reid_core._support.executors import logged
from reid_tasks.stages import DaskStages


def test_steps_share_the_cores_of_the_machine_that_they_run_on(tmp_path, monkeypatch):
    monkeypatch.setattr(DaskStages, "as_one", lambda self, name, work: work())
    with dask_cluster(tmp_path) as cluster, Client(cluster.address) as client:
        # The two workers' machine has twelve cores, whatever the client's has.
        client.run(exec, "import joblib; joblib.cpu_count = lambda: 12", {})
        runner = SimpleNamespace(client=client, address=None)
        stages = DaskStages(runner, None, logged, lambda link: None)
        assert stages("many", {str(number): step_cores for number in range(20)}) == [6] * 20
        assert stages("one", {"long video": step_cores}) == [12]

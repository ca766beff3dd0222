import pytest

from hangdog.capture.ranks import label
from hangdog.model.threads import Process, Thread


def ranks_of(*tree):
    """Each item is a parent's index, a title and an environment."""
    processes = [
        Process(
            str(i),
            parent=None if up is None else str(up),
            name=title,
            command=[title],
            environment=env,
        )
        for i, (up, title, env) in enumerate(tree)
    ]
    label(processes, [])
    return [process.rank for process in processes]


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["VLLM::Worker_TP1", "VLLM::Worker_TP0"], [1, 0]),
        (["sglang::scheduler_TP3"], [3]),
        (["sglang::scheduler_DP0_TP0", "sglang::scheduler_DP1_TP1"], [0, 1]),
        ([f"VLLM::Worker_PP{p}_TP{t}" for p in (0, 1) for t in (0, 1)], [0, 1, 2, 3]),
        (["VLLM::Worker_DP0_EP0", "VLLM::Worker_DP1_EP1"], [0, 1]),
    ],
)
def test_titles_outrank_an_inherited_variable(titles, expected):
    inherited = {"SLURM_PROCID": "0"}
    tree = [(None, "vllm", inherited), *((0, title, inherited) for title in titles)]
    assert ranks_of(*tree) == [None, *expected]


@pytest.mark.parametrize(
    "variable", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PADDLE_TRAINER_ID", "RANK_ID"]
)
def test_each_launchers_variable_is_read(variable):
    assert ranks_of((None, "launcher", {}), (0, "worker", {variable: "7"})) == [None, 7]


def test_a_launcher_is_no_rank_whatever_it_inherited():
    node = {"RANK": "0", "SLURM_PROCID": "0"}
    tree = [(None, "sh", node), (0, "torchrun", node), (1, "w", node), (1, "w", {"RANK": "1"})]
    assert ranks_of(*tree) == [None, None, 0, 1]


def test_a_batch_script_and_its_srun_are_no_ranks():
    script = {"SLURM_JOB_ID": "9", "SLURM_PROCID": "0"}
    srun = script | {"SLURM_STEP_ID": "0"}
    assert ranks_of((None, "sh", script), (0, "srun", srun), (1, "srun", srun)) == 3 * [None]


def test_a_ranks_compiler_belongs_to_it():
    assert ranks_of((None, "worker", {"RANK": "2"}), (0, "ptxas", {})) == [2, 2]


@pytest.mark.parametrize("value", ["", "-1", "two", "²", "9" * 5000])
def test_a_value_that_is_no_rank_is_ignored(value):
    assert ranks_of((None, "worker", {"RANK": value})) == [None]


def test_a_threads_name_outranks_its_process():
    threads = [Thread(name, "p", name=name) for name in ("rank-0", "rank-12", "rank-x", "io")]
    label([Process("p", environment={"RANK": "4"})], threads)
    assert [thread.rank for thread in threads] == [0, 12, 4, 4]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist.options import LEAST_MEMORY, Resources
from fimdist.runtime.memory.budget import (
    LEAST_TASK_BYTES,
    PROCESS_BYTES,
    _cgroup_limits,
    local_budget,
)


@given(st.integers(LEAST_MEMORY, 10**12) | st.just(LEAST_MEMORY), st.integers(1, 512))
def test_the_shares_fit_the_budget_on_any_number_of_cores(memory, cores):
    budget = local_budget(Resources(memory=memory, workers=cores, whole_process=True))
    assert PROCESS_BYTES + budget.workers * budget.task_bytes + budget.shared_bytes <= memory
    assert 1 <= budget.workers <= cores
    assert budget.task_bytes >= LEAST_TASK_BYTES


def test_a_large_budget_holds_a_third_as_spill():
    budget = local_budget(Resources(memory="30GB", workers=8))
    assert budget.workers == 8
    assert budget.shared_bytes == pytest.approx(10**10, rel=0.02)


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "8"}),
        ("0::/", {"memory.max": "8", "other/memory.max": "1"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "8"}),
        ("4:memory:/docker/not-mounted", {"memory/memory.limit_in_bytes": "8"}),
    ],
)
def test_the_limit_of_a_batch_job_or_container_is_found(tmp_path, line, limits):
    assert not list(_cgroup_limits(tmp_path))
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": f"2:cpu:/\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(_cgroup_limits(tmp_path)) == [8]

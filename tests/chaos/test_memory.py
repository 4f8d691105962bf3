import pytest

from chaos.checker.findings import Broken
from chaos.rig.memory import Memory, Sample


def memory_of(megabytes, pid=lambda _: 1, seconds=1_800):
    memory = Memory()
    memory.samples["shard-0"] = [Sample(at, pid(at), megabytes(at)) for at in range(seconds)]
    return memory


def test_a_leak_fails():
    with pytest.raises(Broken, match="shard-0"):
        memory_of(lambda at: 80 + at / 60).check()


def test_warming_up_is_no_leak():
    [usage] = memory_of(lambda at: 80 + min(at, 300) / 10).usages()
    assert (usage.middle, usage.end) == (110, 110)
    assert str(usage).endswith("flat")


def test_a_restarted_or_young_process_is_not_called_flat():
    for memory in (
        memory_of(lambda _: 80, lambda at: at // 700),
        memory_of(lambda _: 80, seconds=60),
    ):
        assert str(memory.usages()[0]).endswith("too young to judge")

"""What a large shop does to save memory changes no result."""

from nextpick.store.store import Store
from nextpick_training.distributed import memory
from nextpick_training.fitting import team
from support.exports import export_of, train_on


def test_weights_that_wait_in_a_file_give_the_same_model(tmp_path, monkeypatch):
    def checksums(name):
        store = Store(tmp_path / name)
        return store.manifest(train_on(export_of(range(20)), store, paper=True).version).checksums

    in_memory = checksums("in-memory")
    monkeypatch.setattr(memory, "_SMALL", 1)
    monkeypatch.setattr(team, "_MANY_NODES", 0)
    assert checksums("in-a-file") == in_memory

"""How processes meet, with the network and the GPUs pretended."""

import json
import socket
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
import torch
import torch.distributed as dist

from gcnkit import GcnkitError
from gcnkit.runtime import interfaces, parcels, rendezvous

ADDRESSES = {"ubuntu": "127.0.1.1", "named": "192.0.2.7", "leader": "192.0.2.1"}


@pytest.fixture(autouse=True)
def _network(monkeypatch):
    cards = {"lo": "127.0.0.1", "docker0": "198.51.100.1", "eth0": "192.0.2.7"}
    listed = {name: [SimpleNamespace(address=address)] for name, address in cards.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: listed)
    monkeypatch.setattr(socket, "gethostname", lambda: "ubuntu")
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: [[[ADDRESSES[host]]] * 5])
    monkeypatch.setattr(interfaces, "_find_source_address", {"192.0.2.1": "192.0.2.7"}.get)


def test_gloo_is_led_off_the_loopback_only_where_machines_must_meet(monkeypatch):
    own, leader = interfaces.resolve("ubuntu"), interfaces.resolve("leader")
    assert interfaces.choose_interface([leader, own]) == "eth0"
    assert interfaces.choose_interface([own, leader]) == "eth0"
    assert interfaces.choose_interface([own, own]) is None
    with pytest.raises(GcnkitError, match="Set GLOO_SOCKET_IFNAME"):
        interfaces.choose_interface(["203.0.113.1"])
    monkeypatch.setattr(socket, "gethostname", lambda: "named")
    assert interfaces.choose_interface([leader]) is None


@pytest.mark.parametrize(
    ("has_nccl", "other_gpu", "backend"),
    [(True, 1, "cpu:gloo,cuda:nccl"), (True, 0, "gloo"), (False, 1, "gloo")],
    ids=["a GPU each", "one GPU for both", "Windows"],
)
def test_nccl_is_used_only_where_it_can_run(monkeypatch, has_nccl, other_gpu, backend):
    store, start = dist.HashStore(), Mock()
    monkeypatch.setenv("MASTER_ADDR", "ubuntu")
    monkeypatch.setattr(dist, "rendezvous", lambda *_, **__: iter([(store, 0, 2)]))
    monkeypatch.setattr(dist, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(dist, "init_process_group", start)
    for owner, name in (dist, "new_group"), (dist, "destroy_process_group"):
        monkeypatch.setattr(owner, name, Mock())
    monkeypatch.setattr(torch.cuda, "set_device", Mock())
    other = {"leader": None, "gpu": rendezvous._name_gpu(torch.device("cuda", other_gpu))}
    store.set("gcnkit/process/1", json.dumps(other))
    with rendezvous.joining(torch.device("cuda:0")) as processes:
        assert start.call_args.args == (backend,) and processes.uses_nccl == ("nccl" in backend)


def test_a_parcel_holds_plain_values_and_arrays_and_nothing_else():
    sent = {"a": [np.eye(2, dtype=bool)[::-1], np.zeros((0, 4))], "b": -np.inf}
    messages = iter(parcels.pack(sent))
    np.testing.assert_equal(parcels.unpack(lambda tensor: tensor.copy_(next(messages))), sent)
    messages = iter(parcels.pack(torch.tensor(3.0)))
    assert parcels.unpack(lambda tensor: tensor.copy_(next(messages))).equal(torch.tensor(3.0))
    with pytest.raises(TypeError, match="can't be sent"):
        parcels.pack({"code": print})

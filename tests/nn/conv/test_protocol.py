"""Every way to run a network gives the dense float64 result, for a convolution unlike GCN's."""

from copy import deepcopy

import dense
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dense import assert_near
from gin import Gin

import gcnkit
from gcnkit import Adjacency, InputError
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Classes
from gcnkit.graph import sampling
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.inference import layerwise
from gcnkit.inference.passes import KHopPass, Region, WholePass
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Dropout
from gcnkit.nn.conv.registry import register_convolution
from gcnkit.objectives import objective_for
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup
from gcnkit.training.loop import TrainState, computing_in, train
from gcnkit.training.optimizer import Adam
from gcnkit.training.recipe import ARXIV
from gcnkit.training.strategies import distributed, neighbour_sampling
from gcnkit.training.strategies.full_batch import FullBatch
from gcnkit.training.strategies.neighbour_sampling import NeighbourSampling
from gcnkit.training.strategies.orders import Order
from gcnkit.training.strategies.shards import Shard

NODES, WIDTH = 90, 7
CPU = torch.device("cpu")
SMALL = ARXIV.replace(layer="test-gin", hidden=5, dropout=0.3, epochs=4)
RECIPES = {
    "plain": SMALL.replace(batch_norm=False, dropout=0),
    "skips, input dropout": SMALL.replace(
        skip=True, drop_input=True, self_loops=False, normalization="mean"
    ),
    "directed, labels": SMALL.replace(directed=True, label_features=True, layers=2),
    "one layer": SMALL.replace(layers=1, skip=True, drop_input=True),
}
each_recipe = pytest.mark.parametrize("name", RECIPES)
each_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


class Case:
    """A ninth of the nodes are training rows, so that a step could leave out most last rows."""

    def __init__(self, recipe, form=np.asarray):
        torch.manual_seed(0)
        self.recipe = recipe
        self.architecture = recipe.architecture
        ends, weight = dense.random_edges(NODES, 200)
        self.adjacency = Adjacency.from_edges(*ends, NODES, weight, directed=True)
        a = dense.matrix(ends, weight, NODES)
        kind = self.architecture.normalization
        self.matrices = [dense.normalized(a, kind, self.architecture.self_loops)]
        if self.architecture.directed:
            self.matrices = dense.directions(a, kind)
        self.x = torch.randn(NODES, WIDTH).relu()
        self.features = form(self.x.numpy())
        labels = Classes(np.arange(NODES) % 3, list("abc"))
        split = np.minimum(np.arange(NODES) // 10, 2)
        self.objective = objective_for(Examples.of_each(NODES, label=labels, split=split))
        self.labels = torch.from_numpy(self.objective.label_features())
        self.network = self.architecture.build_network(WIDTH, 3)
        for name, buffer in self.network.named_buffers():
            if "running" in name:
                buffer.uniform_(0.5, 1.5)
        self.twin = deepcopy(self.network).double()

    def strategy(self):
        data = self.adjacency, self.features, self.objective
        if self.recipe.optimization.batch_size:
            return NeighbourSampling(self.network, self.recipe, *data, 0)
        return FullBatch(self.network, self.recipe, Shard.whole(self.architecture, *data), 0)

    def dense_logits(self, labels, keys=None):
        twin = self.twin
        z = self.x.double()
        for k in range(twin.depth):
            h = twin.bns[k - 1](z) if k and twin.bns else z
            h = h.relu() if k else h
            if keys is not None and (k or self.architecture.drop_input):
                dropout = Dropout(self.architecture.dropout, keys[k])
                places = torch.arange(NODES)[:, None], torch.arange(h.shape[1])
                h = h * reference.keep_mask(dropout, *places) * dropout.gain
            z = twin.skips[k](h) if twin.skips else 0
            for relation, a in enumerate(self.matrices):
                z = z + (twin.outgoing if relation else twin.convs)[k].dense(a, h)
                if k == 0 and twin.hints:
                    z = z + a @ twin.hints[relation].lin(labels.double())
        return z

    def check_gradients(self):
        for own, right in zip(self.network.parameters(), self.twin.parameters(), strict=True):
            assert_near(own.grad, right.grad, 1e-4, floor=0.1)


@each_recipe
@each_form
def test_a_step_on_the_whole_graph(name, form):
    case = Case(RECIPES[name], form)
    strategy = case.strategy()
    strategy.prepare(1)
    labels, is_shown = strategy._hide_labels()
    found = strategy.loss()
    logits = case.dense_logits(labels, strategy._keys)
    wanted = case.objective.loss(logits, "train", without=is_shown)
    assert_near(found, wanted)
    (found + wanted).backward()
    case.check_gradients()
    case.twin.eval()
    assert_near(strategy.logits(), case.dense_logits(case.labels))


@each_recipe
@each_form
def test_a_batch_with_every_neighbour_has_the_whole_graphs_dropout(monkeypatch, name, form):
    keys = torch.arange(3)
    monkeypatch.setattr(sampling, "FANOUT", NODES)
    monkeypatch.setattr(neighbour_sampling, "dropout_keys", lambda *arguments: keys)
    case = Case(RECIPES[name].replace(batch_size=4, label_features=False), form)
    for module in *case.network.modules(), *case.twin.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.eval()
    strategy = case.strategy()
    strategy.prepare(1)
    batch = np.array([50, 0, 89, 4])
    found = strategy.batch_logits(batch)
    wanted = case.dense_logits(None, keys)[batch]
    assert_near(found, wanted)
    (found.square().sum() + wanted.square().sum()).backward()
    case.check_gradients()


@each_recipe
@each_form
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_passes_by_blocks_and_around_a_few_nodes(monkeypatch, name, form, precision):
    monkeypatch.setattr(layerwise, "BLOCK", 80)
    case = Case(RECIPES[name], form)
    case.twin.eval()
    wanted = case.dense_logits(case.labels)
    predictor = case.recipe.make_predictor(case.network)
    centre = np.array([50, 4])
    nodes, sizes, adjacency = k_hop_subgraph([case.adjacency], centre, predictor.reach)
    region = Region(adjacency, nodes, sizes)
    tolerance = 2e-5 if precision == "float32" else 0.03
    with computing_in(precision, CPU):
        whole = WholePass(predictor, case.objective, case.adjacency, case.features, CPU)
        assert_near(whole.logits(None), wanted, tolerance)
        around = KHopPass(predictor, case.objective, region, case.features[nodes], CPU)
        assert_near(around.logits(), wanted[centre], tolerance, floor=1)


def run(recipe, state=None, form=np.asarray, callers_seed=0):
    """Each epoch's loss."""
    case = Case(recipe, form)
    state = state or TrainState()
    before = torch.manual_seed(callers_seed).get_state()
    train(case.network, recipe.optimization, case.strategy(), state, lambda epoch: None)
    assert torch.equal(torch.get_rng_state(), before)
    return [epoch.loss for epoch in state.history]


@each_recipe
@each_form
@pytest.mark.parametrize("batch_size", [None, 5])
def test_bfloat16_follows_float32(name, form, batch_size):
    recipe = RECIPES[name].replace(epochs=2, lr=1e-3)
    if batch_size:
        recipe = recipe.replace(batch_size=batch_size, label_features=False)
    narrow = run(recipe.replace(precision="bfloat16"), form=form)
    assert narrow == pytest.approx(run(recipe, form=form), rel=0.03)


@pytest.mark.parametrize("batch_size", [None, 5])
def test_its_own_dropout_follows_the_seed_and_resumes(monkeypatch, batch_size):
    recipe = RECIPES["plain"].replace(batch_size=batch_size, lr=0.0)
    without = run(recipe)
    monkeypatch.setattr(Gin, "rate", 0.5)
    unbroken = run(recipe)
    assert len(set(unbroken + without[:1])) == 5
    state = TrainState()
    run(recipe.replace(epochs=2), state, callers_seed=1)
    assert run(recipe, state, callers_seed=2) == unbroken


def test_a_lone_node_gets_company_for_its_own_batch_norm():
    assert np.isfinite(run(RECIPES["plain"].replace(batch_size=1, epochs=1))).all()


def test_several_processes_refuse_its_own_batch_norm():
    order = Order(Case(SMALL).network, SMALL, 0, TrainState())
    with pytest.raises(InputError, match="BatchNorm of its own"):
        distributed.lead(ProcessGroup(size=2), order, iter([]))


def test_decay_of_the_first_layer_spares_the_first_modules_of_others():
    recipe = RECIPES["plain"].replace(weight_decay=1.0, decay_first_only=True)
    network = Case(recipe).network
    before = deepcopy(network.state_dict())
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter)
    Adam(recipe.optimization, network, {}).step(SINGLE_PROCESS)
    moved = [name for name, p in network.named_parameters() if not torch.equal(p, before[name])]
    assert {name[:7] for name in moved} == {"convs.0"}


def test_its_running_statistics_are_saved(tables, tmp_path):
    graph = gcnkit.read(tables[0], edges=tables[1])
    model = gcnkit.fit(graph, "arxiv", layer="test-gin", hidden=8, epochs=3)
    model.save(tmp_path / "model")
    assert gcnkit.load(tmp_path / "model").predict().equals(model.predict())


def test_a_subclass_that_would_inherit_gcns_shortcuts_is_refused():
    class Squashed(gcnkit.nn.GCNConv):
        def send(self, senders):
            return super().send(senders).tanh()

    with pytest.raises(ValueError, match="inherits convolve from GCNConv"):
        register_convolution("squashed")(Squashed)

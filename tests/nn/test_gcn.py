import dense
import pytest
import torch
import torch.nn.functional as F
from dense import assert_near, exact, exact_state

from gcnkit import Adjacency
from gcnkit.nn import GCN


def scrambled(*arguments, **options):
    model = GCN(*arguments, **options)
    with torch.no_grad():
        for value in model.state_dict().values():
            if value.dim() == 1:
                value.uniform_(0.5, 1.5)
    return model


@pytest.mark.parametrize("kind", ["symmetric", "mean", "sum"])
@pytest.mark.parametrize(("widths", "layers"), [((5, 17, 3), 1), ((33, 7, 9), 2), ((3, 65, 2), 5)])
@pytest.mark.parametrize("training", [True, False])
def test_outputs_and_every_gradient(many_chunks, kind, widths, layers, training):
    ends, weight = dense.random_edges(101, 400)
    model = scrambled(*widths, layers, dropout=0).train(training)
    x = torch.randn(101, widths[0], requires_grad=True)
    state, twin = exact_state(model), exact(x)

    out = model(x, Adjacency.from_edges(*ends, 101, weight, directed=True).normalized(kind))
    a = dense.normalized(dense.matrix(ends, weight, 101), kind)
    expected = dense.network(state, a, twin, layers, training).log_softmax(1)
    assert_near(out, expected)
    upstream = torch.randn_like(out)
    out.backward(upstream)
    expected.backward(upstream.double())
    assert_near(x.grad, twin.grad, 1e-4)
    for name, parameter in model.named_parameters():
        assert_near(parameter.grad, state[name].grad, 1e-4, floor=10)


def test_training_follows_the_same_network_in_pyg():
    from torch_geometric.nn import GCNConv

    ends, _ = dense.random_edges(80, 300)
    x, y = torch.randn(80, 10), torch.randint(4, (80,))
    ours, theirs = GCN(10, 24, 4, 3, dropout=0), torch.nn.Module()
    theirs.convs = torch.nn.ModuleList(GCNConv(*shape) for shape in [(10, 24), (24, 24), (24, 4)])
    theirs.bns = torch.nn.ModuleList(torch.nn.BatchNorm1d(24) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    optimizer = torch.optim.SGD([*ours.parameters(), *theirs.parameters()], lr=0.1)
    for _ in range(10):
        h = x
        for conv, bn in zip(theirs.convs, theirs.bns, strict=False):
            h = bn(conv(h, ends)).relu()
        losses = F.nll_loss(ours(x, ends), y), F.cross_entropy(theirs.convs[-1](h, ends), y)
        assert_near(*losses)
        optimizer.zero_grad()
        sum(losses).backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_dropout_follows_the_seed_and_stops_in_evaluation():
    ends, _ = dense.random_edges(30, 90)
    model, x = GCN(4, 16, 3, 2, dropout=0.5), torch.randn(30, 4)
    torch.manual_seed(1)
    first, second = model(x, ends), model(x, ends)
    torch.manual_seed(1)
    assert torch.equal(model(x, ends), first)
    assert not torch.equal(first, second)
    assert torch.equal(model.eval()(x, ends), model(x, ends))


def test_embeddings_are_the_output_before_the_softmax():
    ends, x = dense.random_edges(30, 90)[0], torch.randn(30, 4)
    model = GCN(4, 16, 3, 2, dropout=0, return_embeds=True)
    embeddings = model(x, ends)
    model.return_embeds = False
    assert not torch.allclose(embeddings, model(x, ends))
    assert torch.equal(embeddings.log_softmax(1), model(x, ends))


def test_reset_parameters_resets_every_part():
    model = scrambled(4, 8, 3, 3, 0.5)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    model.reset_parameters()
    same = [name for name, value in model.state_dict().items() if torch.equal(value, before[name])]
    assert same == ["bns.0.num_batches_tracked", "bns.1.num_batches_tracked"]


def test_one_node_trains_with_batch_norm():
    model = scrambled(4, 8, 3, 2, 0)
    model(torch.randn(1, 4), torch.zeros(2, 0).long())[0, 0].backward()
    assert model.convs[0].lin.weight.grad.isfinite().all()
    assert model.convs[0].lin.weight.grad.any()

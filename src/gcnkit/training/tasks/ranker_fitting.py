"""Fitting a `Ranker`: a link should win a softmax over all of its node's candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.records.edges import Edges
from gcnkit.data.splits.parts import sample
from gcnkit.graph.paths import Structure, undirected_links
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.ranking import Candidates, group_by_asker
from gcnkit.inference.scorers import Products, Ranked
from gcnkit.metrics.scores import TOP
from gcnkit.nn.models.ranker import Ranker
from gcnkit.runtime.process_group import SINGLE_PROCESS
from gcnkit.runtime.seeding import seed_weights
from gcnkit.training.optimizer import Adam
from gcnkit.training.recipe import Optimization

HIDDEN = 0.05  # The share of the training links that a round hides, and then looks for.
LISTS, MOST_ROUNDS = 20_000, 16
PASSES = 12
BATCH = 200  # Lists in a step.
# A list's sample of the candidates: by their paths, evenly among those with any, and among all.
BY_PATHS, WITH_PATHS, ANY = 30, 20, 10
MOST_LINKS = 10  # In one list.
OPTIMIZATION = Optimization(epochs=1000, lr=0.02, cosine=True, weight_decay=0.01, decoupled=True)
MIXED_CELLS, LEAST_MIXED = 10**7, 100


@dataclass(frozen=True, eq=False)
class _Lists:
    """Some nodes' hidden links and a sample of their other candidates, an entry for each."""

    figures: Tensor  # Of the nodes that ``sources`` and ``targets`` count in.
    owners: Tensor  # The list that each entry is in.
    sources: Tensor
    targets: Tensor
    sums: Tensor
    stands_for: Tensor  # How many candidates; 0 for a link.

    def loss(self, ranker: Ranker) -> Tensor:
        own, vectors = ranker.encode_nodes(self.figures)
        joined = self.sums[:, 0].nonzero()[:, 0]
        ends = self.sources[joined], self.targets[joined]
        terms = ranker.weigh_paths(self.sums[joined], vectors, *ends)
        scores = own[self.targets].index_add(0, joined, terms).double()
        weights = scores.exp() * self.stands_for
        rivals = weights.new_zeros(BATCH).index_add(0, self.owners, weights) + 1e-30
        is_link = self.stands_for == 0
        owners = self.owners[is_link]
        losses = torch.nn.functional.softplus(rivals.log()[owners] - scores[is_link])
        return (losses / owners.bincount()[owners]).sum() / BATCH


def fit_ranker(inference: LinkInference, products: Products, seed: int) -> Ranker:
    """The network has seen the training links, so only validation can say what it is worth."""
    rng = np.random.default_rng([seed, 2])
    batches = list(_draw_batches(inference, rng))
    with seed_weights(seed):
        ranker = Ranker().float()
    sums = torch.cat([batch.sums for batch in batches])
    ranker.centre = sums[sums[:, 0] > 0].log().mean(0).nan_to_num()
    optimizer = Adam(OPTIMIZATION, ranker, {})
    schedule = replace(OPTIMIZATION, epochs=min(OPTIMIZATION.epochs, PASSES * len(batches)))
    for step in range(1, schedule.epochs + 1):
        optimizer.lr = schedule.lr_at(step)
        batches[rng.integers(len(batches))].loss(ranker).backward()
        optimizer.step(SINGLE_PROCESS)
    ranker.eval().requires_grad_(False)
    ranker.mix = _fit_mix(inference, products, ranker)
    return ranker


def _draw_batches(inference: LinkInference, rng: np.random.Generator) -> Iterator[_Lists]:
    dataset, rows = inference.dataset, inference.list_links("train")
    group, sides = dataset.examples.group, dataset.side_masks
    is_by_time = group is not None and group.ordered
    size = max(int(HIDDEN * len(rows)), 1)
    rows = rng.permutation(rows)
    if group is not None and is_by_time:  # The latest are hidden first, and then stay away.
        rows = rows[np.argsort(-group.keys[rows], kind="stable")]
    links, wanted = dataset.pairs.select(rows), LISTS
    for first in range(0, min((4 if is_by_time else MOST_ROUNDS) * size, len(rows)), size):
        places = np.arange(len(rows))
        is_shown = (places >= first + size) | ((places < first) & (not is_by_time))
        known = undirected_links(links.select(is_shown).adjacency(dataset.num_nodes))
        start = group.keys[rows[first : first + size]].min() if group and is_by_time else np.inf
        structure = Structure.of(known, sides and sides[0], dataset.measure_activity(start))
        candidates = Candidates(known, sides, dataset.edges.directed)
        asked, _ = group_by_asker(links.select(slice(first, first + size)), candidates)
        nodes = rng.permutation(np.unique(asked.source))[:wanted]
        for block in np.array_split(nodes, -(-len(nodes) // BATCH)):
            yield _draw_lists(structure, candidates, asked, np.sort(block), rng)
        if not (wanted := wanted - len(nodes)):
            return


def _draw_lists(
    structure: Structure,
    candidates: Candidates,
    asked: Edges,
    nodes: np.ndarray,
    rng: np.random.Generator,
) -> _Lists:
    count = len(structure.nodes)
    links = asked.select(np.isin(asked.source, nodes))
    link_keys = nodes.searchsorted(links.source) * count + links.target
    rows, targets, sums = structure.paths.from_nodes(nodes)
    keys = rows * count + targets
    chances = BY_PATHS * sums[:, 1] / np.bincount(rows, sums[:, 1])[rows]
    chances = (chances + WITH_PATHS / np.bincount(rows)[rows]).clip(max=1)
    is_drawn = rng.random(len(keys)) < chances

    pool = np.flatnonzero(candidates.sides[1]) if candidates.sides else np.arange(count)
    others = np.arange(len(nodes)).repeat(ANY) * count + rng.choice(pool, len(nodes) * ANY)
    others = others[~np.isin(others, keys)]
    rivals = np.append(keys[is_drawn], others)
    stands_for = np.append(1 / chances[is_drawn], np.full(len(others), len(pool) / ANY))
    known_rows, known = candidates.known[nodes].nonzero()
    barred = [
        link_keys,
        known_rows.astype(np.int64) * count + known,
        np.arange(len(nodes)) * count + nodes,
    ]
    is_rival = ~np.isin(rivals, np.concatenate(barred))

    sizes = np.bincount(link_keys // count)[link_keys // count]
    link_keys = link_keys[rng.random(len(sizes)) * sizes < MOST_LINKS]
    listed = np.append(link_keys, rivals[is_rival])
    order = np.argsort(keys)
    places = np.append(order, len(keys))[keys[order].searchsorted(listed)]
    is_joined = np.append(keys, -1)[places] == listed
    listed_sums = np.zeros((len(listed), sums.shape[1]), np.float32)
    listed_sums[is_joined] = sums[places[is_joined]]
    owners, ends = np.divmod(listed, count)
    used, numbers = np.unique(np.stack([nodes[owners], ends]), return_inverse=True)
    weights = np.append(np.zeros(len(link_keys)), stands_for[is_rival])
    arrays = structure.nodes[used], owners, *numbers.reshape(2, -1), listed_sums, weights
    return _Lists(*map(torch.from_numpy, arrays))


def _fit_mix(inference: LinkInference, products: Products, ranker: Ranker) -> Tensor:
    """By the softmax over all candidates, for the validation links of a sample of the nodes."""
    candidates = inference.find_candidates()
    asked, _ = group_by_asker(
        inference.dataset.pairs.select(inference.list_links("valid")), candidates
    )
    most = max(MIXED_CELLS // inference.dataset.num_nodes, LEAST_MIXED)
    nodes = sample(np.unique(asked.source), most)
    if not len(nodes):
        return torch.ones(3)
    scorers = (Ranked(products, ranker, inference.structure, mix) for mix in np.eye(3).tolist())
    terms = torch.stack(
        [torch.cat([some.cpu() for _, some in candidates.score(each, nodes)]) for each in scorers]
    )
    is_barred = terms[0] == -torch.inf
    terms.masked_fill_(is_barred, 0)
    asked = asked.select(np.isin(asked.source, nodes))
    owners = torch.from_numpy(nodes.searchsorted(asked.source))
    shares = 1 / owners.bincount()[owners]
    of_links = (terms[:, owners, torch.from_numpy(asked.target).long()] * shares).sum(1)
    flat = terms.flatten(1)

    def loss_and_gradient(mix: np.ndarray) -> tuple[float, np.ndarray]:
        weights = torch.from_numpy(mix).float()
        scores = (weights @ flat).view_as(is_barred).masked_fill_(is_barred, -1e30)
        totals = scores.logsumexp(1, keepdim=True)
        expected = flat @ scores.sub_(totals).exp_().flatten()
        loss = totals.double().sum() - weights @ of_links
        return loss.item() / len(nodes), (expected - of_links).double().numpy() / len(nodes)

    from scipy.optimize import minimize  # It takes 20 MiB, which other jobs need not pay.

    bounds, options = [(0.01, 2.0), (0.0, 2.0), (0.0, 2.0)], {"maxfun": 25, "ftol": 1e-5}
    best = minimize(loss_and_gradient, [0.3, 0.7, 0.7], jac=True, bounds=bounds, options=options)

    def measure_top(mix: Tensor) -> float:
        """The softmax also cares for the ranks far down, where the network matters more."""
        scores = (mix @ flat).view_as(is_barred).masked_fill_(is_barred, -torch.inf)
        best = scores.topk(min(2 * TOP, scores.shape[1])).indices[owners]
        link, rank = (best == torch.from_numpy(asked.target)[:, None]).nonzero().T
        return float((shares[link] / (rank + 2).log()).sum())

    alone, fitted = torch.tensor([0.0, 1.0, 1.0]), torch.from_numpy(best.x).float()
    return max((alone.lerp(fitted, share) for share in (1.0, 0.5, 0.1)), key=measure_top)

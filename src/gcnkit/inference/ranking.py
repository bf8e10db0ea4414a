"""Each node's likeliest new links, a block of nodes at a time."""

import logging
import time

import numpy as np
import torch

from gcnkit.data.records.edges import Edges
from gcnkit.data.records.segments import ranges
from gcnkit.data.splits.pairs import two_sides
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.predictor import Predictor

log = logging.getLogger(__name__)

BLOCK = 2**23  # Scores that exist at once.
QUIET = 5  # Seconds between notes of progress.


def best_new_links(
    inference: LinkInference,
    predictor: Predictor,
    nodes: np.ndarray,
    top: int,
    is_source: np.ndarray | None = None,
) -> tuple[Edges, np.ndarray]:
    """The links from each of ``nodes``, the best first, and their logits.

    ``is_source`` gives each node's side, where that is known apart from the edges.
    """
    network, z = inference.embed_nodes(predictor)
    sending, receiving = network.roles(z)
    known = inference.dataset.message_graph.matrix.transposed.pattern
    sides = two_sides(inference.dataset.edges, len(z))
    if is_source is not None:
        sides = is_source, ~is_source
    on_side = [torch.from_numpy(side).to(z.device) for side in sides or ()]
    step = max(BLOCK // len(z), 1)
    found: list[tuple[np.ndarray, ...]] = []
    due = time.monotonic() + QUIET
    for block in np.split(nodes, np.arange(step, len(nodes), step)):
        if time.monotonic() > due:
            log.info(f"Ranked the links of {len(found) * step:,} of {len(nodes):,} nodes.")
            due = time.monotonic() + QUIET
        index = torch.from_numpy(block).to(z.device)
        sizes = np.diff(known.starts)[block]
        logits = sending[index] @ receiving.T
        rows = np.append(np.arange(len(block)).repeat(sizes), np.arange(len(block)))
        columns = np.append(known.columns[ranges(known.starts[block], sizes)], block)
        logits[tuple(torch.from_numpy(a).to(z.device) for a in (rows, columns))] = -torch.inf
        for side in on_side:
            logits.masked_fill_(side[index, None] & side, -torch.inf)
        if on_side and network.directed:
            logits.masked_fill_(on_side[1][index, None] | on_side[0], -torch.inf)
        best = logits.topk(min(top, len(z)))
        values = (best.values + network.offset).cpu().numpy()
        targets = best.indices.cpu().numpy()
        new = values != -np.inf
        found.append((block.repeat(new.sum(axis=1)), targets[new], values[new]))
    source, target, values = map(np.concatenate, zip(*found, strict=True))
    return Edges(source, target), values[:, None]

"""The `arxiv` sizes in mini-batches, with PyG's NeighborLoader. `batches.py` runs this.

It prints each epoch's seconds and validation accuracy. The evaluation is exact, and is not timed.
"""

import json
import sys
import time

import numpy as np
import torch
import torch_geometric as pyg

arrays = {name: torch.from_numpy(array) for name, array in np.load(sys.argv[1]).items()}
x, y, valid = arrays["x"], arrays["y"], arrays["valid"]
edges = pyg.utils.to_undirected(arrays["edges"], num_nodes=len(x))
matrix = pyg.utils.to_torch_csr_tensor(edges, size=len(x))
loader = pyg.loader.NeighborLoader(
    pyg.data.Data(x, edges, y=y), [10] * 3, arrays["train"], batch_size=4096, shuffle=True
)
torch.manual_seed(0)
model = pyg.nn.GraphSAGE(x.shape[1], 256, 3, int(y.max()) + 1, dropout=0.5, norm="batch_norm")
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
history = []
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    model.train()
    for batch in loader:
        logits = model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        seeds = slice(batch.batch_size)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits[seeds], batch.y[seeds]).backward()
        optimizer.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        is_right = model.eval()(x, matrix)[valid].argmax(1) == y[valid]
    history.append({"seconds": seconds, "valid": {"accuracy": is_right.double().mean().item()}})
print(json.dumps({"history": history}))

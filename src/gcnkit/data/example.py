"""A small generated citation graph, in which both the columns and the edges tell the label."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.atomic import expand_home, new_file
from gcnkit.errors import InputError

TOPICS = "biology", "computing", "economics", "physics"
VENUES = "conference", "journal", "preprint", "workshop"
CITATIONS_EACH, TERMS = 4, 8
ON_TOPIC = 0.6  # The share of citations that are drawn from a paper's own topic.
UNLABELLED = 0.1


def example(folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Write a small generated ``nodes.csv`` and ``edges.csv``, and return their paths."""
    contents = {
        expand_home(folder) / name: table.to_csv(index=False, lineterminator="\n").encode()
        for name, table in example_tables().items()
    }
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists already.\nName another folder.")
    for path, content in contents.items():
        with new_file(path) as staged:
            staged.write_bytes(content)
    nodes, edges = contents
    return nodes, edges


def example_tables(papers: int = 1000) -> dict[str, pd.DataFrame]:
    """The node and the edge table, by file name."""
    rng = np.random.default_rng(0)
    citations = CITATIONS_EACH * papers
    topic = rng.integers(len(TOPICS), size=papers)
    ids = np.array([f"p{k:04d}" for k in range(papers)])
    terms = rng.normal(size=(papers, TERMS)) + 0.4 * rng.normal(size=(len(TOPICS), TERMS))[topic]
    venue = np.where(rng.random(papers) < 0.2, topic, rng.integers(len(VENUES), size=papers))
    nodes = pd.DataFrame(
        {
            "id": ids,
            "label": np.where(rng.random(papers) < UNLABELLED, "", np.array(TOPICS)[topic]),
            "venue": np.array(VENUES)[venue],
            "pages": 4 + rng.poisson(8 + topic),
            **{f"term_{k + 1}": terms[:, k].round(2) for k in range(TERMS)},
        }
    )

    citing = rng.integers(papers, size=citations)
    members = [np.flatnonzero(topic == k) for k in range(len(TOPICS))]
    on_topic = np.array([rng.choice(members[topic[paper]]) for paper in citing])
    cited = np.where(
        rng.random(citations) < ON_TOPIC, on_topic, rng.integers(papers, size=citations)
    )
    edges = pd.DataFrame({"source": ids[citing], "target": ids[cited]})[citing != cited]
    return {"nodes.csv": nodes, "edges.csv": edges.drop_duplicates()}

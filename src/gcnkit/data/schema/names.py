"""The usual names of the columns that have a role, the likeliest first."""

import re

# Readers of graph files give their own columns these names, which no attribute has.
KEY, FROM, TO, DIRECTION = "~id", "~from", "~to", "~direction"
TOKENS = "--features"  # The column that a JSON file of tokens becomes.

IDS = KEY, ":id", "id", "node id", "node", "vertex", "vertex id"
PARTS_OF_MEMBERS = "joint", "joint id", "keypoint", "landmark", "atom", "atom id", "sensor"
PEOPLE = "person", "person id", "body", "body id", "track", "track id"
LABELS = "label", "class", "target", ":label", "~label"
LINK_LABELS = "linked", "label", "link", "y"
PAIRS = (
    (FROM, TO),
    (":start id", ":end id"),
    *(
        (f"{source}{ending}", f"{target}{ending}")
        for ending in ("", " id", " node", " node id")
        for source, target in (
            ("source", "target"),
            ("source", "destination"),
            ("src", "dst"),
            ("src", "dest"),
            ("src", "tgt"),
            ("from", "to"),
        )
    ),
    *((f"{stem} 1", f"{stem} 2") for stem in ("id", "node", "vertex")),
    ("node a", "node b"),
    ("start id", "end id"),
    ("start node", "end node"),
)
# Neo4j and Neptune write a property's type after its name.
TYPE_SUFFIX = re.compile(
    r"(?<=.):(string|char|int|long|short|byte|float|double|bool|boolean|point|duration|vector|"
    r"(local)?(date|time|datetime))(\((single|set)\))?(?P<list>\[\])?(\{.*\})?$",
    re.IGNORECASE,
)


def plain(name: str) -> str:
    """A column name without letter case, spaces, hyphens, underscores, a type or a comment mark."""
    if name.isidentifier():  # As most are. A served request asks this of each of its columns.
        return name.casefold().replace("_", "")
    name = TYPE_SUFFIX.sub("", name).casefold()
    name = re.sub(r"^#+ ?(?=\w)", "", name)
    name = name.removesuffix(".values")  # A Spark vector also goes by the name of its numbers.
    return "".join(name.replace("_", " ").replace("-", " ").split())


USUAL = {plain(name) for names in (IDS, LABELS, *PAIRS, ["weight", "split"]) for name in names}

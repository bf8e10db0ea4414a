"""The flags, each described once."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

PresetName = Literal["auto", "kipf", "arxiv"]
NormalizationName = Literal["symmetric", "mean", "sum"]
PrecisionName = Literal["float32", "bfloat16"]
LossName = Literal["squared", "absolute", "logarithm", "poisson", "tweedie"]
TaskName = Literal["classify", "regress", "link"]
DateOrderName = Literal["day", "month"]
UnknownName = Literal["error", "drop", "add"]


# The groups of the help, in its order.
MAIN = "Most used"
PANELS = MAIN, "Database", "Data", "Split", "Meaning", "Decision", "Recipe", "Run"


NO_VALUE = ""  # For a switch, which the help would otherwise show as taking a bool.


def _option(name: str, panel: str, help: str, metavar: str | None = None) -> Any:
    shown = panel in (MAIN, "Run") or name in ("preset", "unknown-nodes")
    return typer.Option(
        f"--{name}", help=help, metavar=metavar, rich_help_panel=panel, show_default=shown
    )


Data = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA",
        help="A node table, a graph file (GraphML, GEXF, GML, .mtx, .npz), a folder with nodes.csv "
        "and edges.csv, a Planetoid, OGB or TU folder, an array of clips, or a name such as cora. "
        "May be repeated. Or a database: a folder of tables, a SQLite file or a SQLAlchemy URL.",
        show_default=False,
    ),
]
ModelFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The model folder.")]
Nodes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA", help="New nodes, graphs or clips, or a newer database.", show_default=False
    ),
]
EdgeTables = Annotated[
    list[Path] | None,
    _option(
        "edges",
        MAIN,
        "The edge table, or a skeleton: openpose, ntu or coco. May be repeated.",
        "FILE",
    ),
]
Features = Annotated[
    Path | None,
    _option("features", "Data", "More features: .npy, sparse .npz, or JSON of tokens.", "FILE"),
]
Id = Annotated[str | None, _option("id", "Data", "The column of node ids.", "COL")]
Label = Annotated[
    list[str] | None,
    _option("label", MAIN, "The column to predict. Repeat it for several of 0 and 1.", "COL"),
]
Task = Annotated[TaskName | None, _option("task", MAIN, "By default, inferred from the label.")]
SplitBy = Annotated[
    str | None,
    _option(
        "split-by", "Split", "Keep equal values together; test on the latest date or number.", "COL"
    ),
]
Split = Annotated[
    str | None,
    _option("split", "Split", "A column of train, valid and test; or a split's number.", "COL"),
]
Ignore = Annotated[
    list[str] | None, _option("ignore", "Data", "A column to leave out. May be repeated.", "COL")
]
EdgeFeatures = Annotated[
    list[str] | None,
    _option("edge-features", "Data", "An edge column to use, or all. May be repeated.", "COL"),
]
Source = Annotated[str | None, _option("source", "Data", "The edge column of senders.", "COL")]
Target = Annotated[str | None, _option("target", "Data", "The edge column of receivers.", "COL")]
Weight = Annotated[str | None, _option("weight", "Data", "The edge column of weights.", "COL")]
GraphColumn = Annotated[
    str | None,
    _option("graph", "Data", "The column of each row's graph or clip, which has one label.", "COL"),
]
Time = Annotated[
    str | None, _option("time", "Data", "The column of times, in clips or in --targets.", "COL")
]
Center = Annotated[
    str | None, _option("center", "Data", "The joint at the skeleton's centre.", "ID")
]
Pairs = Annotated[
    Path | None, _option("pairs", "Data", "For links, a table of pairs to score.", "FILE")
]
TopRows = Annotated[
    int | None, _option("top", MAIN, "Keep the likeliest rows; for links, of each node.", "N")
]
Positive = Annotated[
    str | None,
    _option("positive", "Decision", "The class that is sought, or else the rarest.", "CLASS"),
]
Threshold = Annotated[
    float | None,
    _option("threshold", "Decision", "Predict that class from this probability on.", "P"),
]
MinPrecision = Annotated[
    float | None, _option("min-precision", "Decision", "Set the threshold for this precision.", "P")
]
MinRecall = Annotated[
    float | None, _option("min-recall", "Decision", "Set the threshold for this recall.", "R")
]
Directed = Annotated[
    bool | None,
    _option(
        "directed/--no-directed",
        "Data",
        "Tell an edge's source from its target. By default, as the file declares.",
        NO_VALUE,
    ),
]
Bipartite = Annotated[
    bool | None,
    _option(
        "bipartite/--no-bipartite",
        "Meaning",
        "An edge's two ends are ids of different things, or of the same.",
        NO_VALUE,
    ),
]
Transductive = Annotated[
    bool,
    _option("transductive", "Meaning", "Dates don't limit which node hears from which.", NO_VALUE),
]
ColumnKinds = Annotated[
    list[str] | None,
    _option(
        "column",
        "Meaning",
        "A column is a number, category, flag, date, text, list or vector. May be repeated.",
        "NAME=KIND",
    ),
]
NaValues = Annotated[
    list[str] | None,
    _option("na-values", "Meaning", "Another spelling of a blank. May be repeated.", "TEXT"),
]
RealClasses = Annotated[
    list[str] | None,
    _option("class", "Meaning", "A label that only looks like a blank. May be repeated.", "TEXT"),
]
Decimal = Annotated[
    str | None, _option("decimal", "Meaning", 'The decimal mark in 1,234: "." or ",".', "MARK")
]
DateOrder = Annotated[
    DateOrderName | None, _option("date-order", "Meaning", "Which comes first in 01/02/2024.")
]
Unknown = Annotated[
    UnknownName, _option("unknown-nodes", "Data", "For an edge whose end is not a known node.")
]

Table = Annotated[str | None, _option("table", "Database", "Whose rows are predicted.", "NAME")]
Targets = Annotated[
    Path | None, _option("targets", "Database", "A row for each example: key, time, label.", "FILE")
]
Future = Annotated[
    str | None,
    _option(
        "future", "Database", "Make the examples: any, count, sum or mean.", "KIND:TABLE[.COL]"
    ),
]
Horizon = Annotated[
    str | None, _option("horizon", "Database", "How far ahead a label looks, as in 30d.", "SPAN")
]
Schema = Annotated[
    Path | None, _option("schema", "Database", "Overrides keys, references and times.", "FILE")
]
WriteSchema = Annotated[
    Path | None, _option("write-schema", "Database", "Write the schema, for editing.", "FILE")
]
At = Annotated[str | None, _option("at", "Database", "Predict as of this time.", "TIME")]

Preset = Annotated[PresetName, _option("preset", "Recipe", "The flags below override it.")]
Layer = Annotated[
    str | None, _option("layer", "Recipe", "The convolution: gcn, sage, gat or gin.", "NAME")
]
Layers = Annotated[int | None, _option("layers", "Recipe", "Graph convolutions.", "N")]
Hidden = Annotated[int | None, _option("hidden", "Recipe", "Width of the hidden layers.", "N")]
Dropout = Annotated[float | None, _option("dropout", "Recipe", "Share of values dropped.", "P")]
LearningRate = Annotated[float | None, _option("lr", "Recipe", "Adam's learning rate.", "X")]
WeightDecay = Annotated[float | None, _option("weight-decay", "Recipe", "L2 penalty.", "X")]
Epochs = Annotated[int | None, _option("epochs", "Recipe", "Train exactly this long.", "N")]
BatchSize = Annotated[
    int | None, _option("batch-size", "Recipe", "Nodes, graphs or clips in a step.", "N")
]
Normalization = Annotated[
    NormalizationName | None, _option("normalization", "Recipe", "How neighbours are weighed.")
]

Precision = Annotated[
    PrecisionName | None, _option("precision", "Recipe", "bfloat16 halves the activations' memory.")
]
Loss = Annotated[
    LossName | None, _option("loss", "Recipe", "For a quantity. By default, by its shape.")
]
Like = Annotated[
    Path | None, _option("like", "Recipe", "A model whose recipe and columns to use.", "DIR")
]
Replace = Annotated[
    bool,
    _option(
        "replace",
        "Data",
        "The given tables are the whole graph, in place of the stored one.",
        NO_VALUE,
    ),
]
Port = Annotated[int, _option("port", MAIN, "0 takes any free one.", "N")]
Host = Annotated[
    str, _option("host", "Run", "Any but a loopback address needs a token.", "ADDRESS")
]
Token = Annotated[
    str | None,
    typer.Option(
        "--token",
        envvar="GCNKIT_TOKEN",
        metavar="TEXT",
        help="What callers must send, as a bearer token.",
        rich_help_panel="Run",
    ),
]
Folds = Annotated[int | None, _option("folds", "Split", "Score by cross-validation.", "K")]
Minutes = Annotated[float, _option("minutes", MAIN, "How long the whole command may take.", "M")]
Resume = Annotated[
    bool, _option("resume", "Run", "Go on with the last run for this --out.", NO_VALUE)
]
Top = Annotated[int, _option("top", MAIN, "How many neighbours and columns to list.", "K")]
OutFolder = Annotated[Path, _option("out", MAIN, "The model folder to write.", "DIR")]
OutPicture = Annotated[Path, _option("out", MAIN, "The .png or .svg file to write.", "FILE")]
Node = Annotated[str | None, _option("node", MAIN, "Show this id's neighbourhood.", "ID")]
OutFile = Annotated[Path, _option("out", MAIN, "The .csv or .parquet file to write.", "FILE")]
Seed = Annotated[int, _option("seed", "Run", "The same seed gives the same result.", "N")]
Threads = Annotated[int | None, _option("threads", "Run", "By default, one for each core.", "N")]
Device = Annotated[
    str, _option("device", "Run", "cpu, cuda or cuda:N. auto takes CUDA when it is there.", "NAME")
]
Overwrite = Annotated[
    bool, _option("overwrite", "Run", "Replace a model that is at --out.", NO_VALUE)
]
OverwriteFile = Annotated[
    bool, _option("overwrite", "Run", "Replace a file that is at --out.", NO_VALUE)
]
Json = Annotated[bool, _option("json", "Run", "Print one JSON object, and nothing else.", NO_VALUE)]

"""The forms of a request and of an answer, and their limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictStr

MOST_BYTES = 16 * 2**20
MOST_ROWS = 100_000  # Of each table.
MOST_COLUMNS = 10_000
MOST_CELLS = 2 * 10**6  # Rows times the columns that any of them has.
MOST_TOP = 1000
MOST_WAITING = 64

Whole = Annotated[int, Field(strict=True, gt=-(2**63), lt=2**63)]
Value = StrictBool | Whole | Annotated[float, Field(strict=True, allow_inf_nan=False)] | StrictStr
Row = Annotated[dict[str, Value | list[Value] | None], Field(max_length=MOST_COLUMNS)]
Rows = Annotated[list[Row], Field(max_length=MOST_ROWS)]


class Question(BaseModel):
    """A row is an object with the columns of the tables that the model was trained on."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"ids": ["p0001"]}]})

    nodes: Rows = Field([], description="New nodes, or the rows of new graphs or clips.")
    edges: Rows = Field([], description="Their edges, which may lead to stored nodes.")
    ids: list[Whole | StrictStr] = Field([], max_length=MOST_ROWS, description="Stored ids.")
    pairs: Rows = Field([], description="For a link model, the pairs to score.")
    top: Annotated[int, Field(strict=True, ge=1, le=MOST_TOP)] | None = Field(
        None, description="Keep the likeliest rows; for a link model, of each node."
    )
    replace: StrictBool = Field(False, description="The given rows are all the data.")
    tables: dict[str, Rows] = Field({}, description="For a model of a database, a newer copy.")
    at: Value | None = Field(None, description="For a model of a database, the time to predict at.")


class Answer(BaseModel):
    predictions: list[dict[str, Any]] = Field(description="With the columns of gcnkit predict.")
    warnings: list[str]


class Health(BaseModel):
    status: str
    task: str
    unit: str = Field(description="What one prediction is about.")
    model: str = Field(description="It changes when another model is taken up.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and the remedy.")

"""What a user can say about a file that does not explain itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Dates = Literal["day-first", "month-first", "spreadsheet", "unix"]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: str | None = Field(
        default=None,
        description="Which column is which: user=visitor,item=sku. "
        "For a file with no header, the names in order: time,user,item.",
    )
    dates: Dates | None = Field(
        default=None, description="How to read times such as 01/02/2024 or 45321.5."
    )
    rating_scale: str | None = Field(
        default=None,
        description="The lowest and the highest rating, such as 1,10, if it is not found unaided; "
        "none if the column holds no ratings.",
    )
    encoding: str | None = Field(
        default=None, description="The text encoding, if not UTF-8: cp1252, utf-16, ..."
    )
    sheet: str | None = Field(
        default=None, description="The sheet to read, if a workbook has several that fit."
    )
    separator: str | None = Field(
        default=None,
        min_length=1,
        max_length=4,
        description=r"What stands between cells (\t for a tab), if it is not found unaided.",
    )

"""The list of the types of column."""

from centroidal.tables.columns import set_aside
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.category import BinaryColumn, CategoryColumn, MixedColumn
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.place import PlaceColumn
from centroidal.tables.columns.scale import ScaleColumn
from centroidal.tables.columns.time import TimeColumn
from centroidal.tables.columns.vector import EmbeddingColumn, MatrixColumn

#: A column has the first of these types that recognises it. A stored column has the first with its role.
COLUMN_TYPES: tuple[type[Column], ...] = (
    MatrixColumn,
    PlaceColumn,
    TimeColumn,
    set_aside.IgnoredColumn,
    set_aside.WeightColumn,
    EmbeddingColumn,
    set_aside.OtherColumn,
    set_aside.IdColumn,
    ScaleColumn,
    MixedColumn,
    set_aside.DateColumn,
    set_aside.ConstantColumn,
    set_aside.EmptyColumn,
    set_aside.SerialColumn,
    set_aside.UnitColumn,
    CategoryColumn,
    BinaryColumn,
    NumberColumn,
    set_aside.UniqueTextColumn,
    set_aside.TextColumn,
)

"""Where the table is among a file's lines: titles and settings, the header, units, a footer."""

import re
from dataclasses import dataclass

from tfann import limits
from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.tables.header import best_header, completed, is_axis, unit_share
from tfann.tables.numbers import missing_test
from tfann.tables.shape import Row, Shape, filled, is_blank, is_value, shape_of, statistic_named
from tfann.tables.table import Expected, tidy
from tfann.text import shown

SAMPLE_ROWS = 500
FOOTER_ROWS = 100
_MOST_SETTINGS = 40  # lines that look like data, above the real header
_MISTYPED = re.compile(r"[-+]?[\d.,]+ ?\S{1,3}")  # a number, as 1O or 5 mm
_FEW_LINES, _MOST_UNIT_ROWS = 2, 20


@dataclass(frozen=True)
class Layout:
    header: list[str]
    first_line: int  # of the data
    shape: Shape
    has_header: bool = True
    named: int = 0  # the cells of the header's own line


def check_width(width: int, source: str) -> None:
    if width > limits.COLUMNS:
        raise TfannError(
            f"{source} has {width:,} columns; the limit is {limits.COLUMNS:,}. "
            "Check that each row is one observation and each column one quantity."
        )


def has_names(cells: list[str], names: tuple[str, ...]) -> bool:
    found = {cell.strip().casefold() for cell in cells}
    return bool(names) and all(name.casefold() in found for name in names)


def _first_data(rows: list[Row], shape: Shape, start: int) -> int:
    places = range(start, len(rows))
    return next(
        (i for i in places if shape.is_full(rows[i][1]) and shape.is_data(rows[i][1])), len(rows)
    )


def _are_settings(rows: list[Row], data: int, shape: Shape) -> bool:
    """Whether these rows, which look like data from `data` on, are too slight to be a table."""
    lines = [cells for _, cells in rows[data:] if shape.is_data(cells)]
    has_header = any(shape.is_full(cells) and not shape.count(cells)[0] for _, cells in rows[:data])
    are_labelled = not any(is_value(cells[0]) for cells in lines)
    if is_blank(rows[-1][1]):
        is_pairs = len(shape.value_columns) == 1  # as "Operator,Jane" above "Gain,2" is
        return len(lines) <= _FEW_LINES or (are_labelled and (is_pairs or not has_header))
    return not has_header and (are_labelled or len(lines) <= _FEW_LINES)


def _preamble(rows: list[Row], shape: Shape, source: str) -> tuple[int, int]:
    """The span of rows that holds the header. Settings above it may look like a short table."""
    start, data = 0, _first_data(rows, shape, 0)
    for index in range(data + 1, min(data + _MOST_SETTINGS, len(rows))):
        line, cells = rows[index]
        if index <= data or shape.has_a_value(cells) or not shape.is_full(cells):
            continue
        names, words = filled(cells), shape.count(cells)[1]
        stands_apart = len(shape.value_columns) > 1 or is_blank(rows[index - 1][1])
        is_new = len(set(names)) == len(names) and all(cells != row[1] for row in rows[:index])
        leads_more = len(rows) - index > 2 * (index - data) and not shape.shares_a_text(cells)
        if words == len(shape.value_columns) and stands_apart and is_new and leads_more:
            if not _are_settings(rows[start:index], data - start, shape):
                raise TfannError(
                    f"{source}, line {line}: {shown(cells)} stands among rows of numbers. If the "
                    f"table starts there, set `header: {line}`; if not, correct or delete the line."
                )
            start, data = index, _first_data(rows, shape, index)
    return start, data


def _find_header(rows: list[Row], shape: Shape, source: str) -> Row | None:
    if not shape.value_columns:
        return next(row for row in rows if shape.is_full(row[1]))
    start, data = _preamble(rows, shape, source)
    blocks: list[list[Row]] = [[]]
    for row in rows[start:data]:
        if is_blank(row[1]):
            blocks.append([])
        elif shape.is_full(row[1]) and not all(map(missing_test(shape.missing), row[1])):
            blocks[-1].append(row)
    if any(blocks):
        return best_header(list(filter(None, blocks)), shape, source)
    if data == len(rows):
        return None
    if is_axis(rows[data][1], [cells for _, cells in rows[data + 1 :]], shape):
        return rows[data]
    # A few names right above the data are a header that does not fit, and not a title.
    above = [c for c in rows[data - 1][1] if not missing_test(shape.missing)(c)] if data else []
    if len(above) > 1 and not any(map(is_value, above)):
        return rows[data - 1]
    names = filled(rows[data][1])
    is_numbering = len(names) > 1 and names == [str(i) for i in range(len(names))]
    return rows[data] if is_numbering and len(rows) > 1 else None  # as pandas names columns


def _is_below_header(cells: list[str], shape: Shape, expected: Expected) -> bool:
    """Units, settings or statistics between the header and the data."""
    label, (values, words) = shape.label(cells), shape.count(cells)
    if label and (statistic_named(label) or len(cells) < shape.width):
        return True
    is_named = any(
        cell.strip() and index not in shape.value_columns for index, cell in enumerate(cells)
    )
    if expected.keeps_empty_rows and is_named and not unit_share(cells):  # a row to predict
        return False
    return words > 0 and values <= words // 3 and not shape.shares_a_text(cells)


def _under_header(
    rows: list[Row], header: Row, shape: Shape, source: str, expected: Expected
) -> Layout:
    at = rows.index(header)
    last, final = at, max(index for index, row in enumerate(rows) if not is_blank(row[1]))
    for index in range(at + 1, min(at + _MOST_UNIT_ROWS, final)):
        line, cells = rows[index]
        if not is_blank(cells):
            if not _is_below_header(cells, shape, expected):
                break
            note(f"{source}, line {line}: {shown(cells)} is taken as units, not data.")
            last = index
    names = header[1] + [""] * (shape.width - len(header[1]))
    names = completed(
        names, rows[at - 1][1] if at else None, rows[at + 1][1] if last > at else None
    )
    # A quoted cell may hold line breaks, so the next row need not be on the next line.
    following = rows[last][0] + 1 + "".join(rows[last][1]).count("\n")
    first_line = rows[last + 1][0] if last + 1 < len(rows) else following
    return Layout(names, first_line, shape, named=len(header[1]))


def find_layout(rows: list[Row], source: str, options: Files, expected: Expected) -> Layout:
    """`rows` are the file's first, blank ones included."""
    stated = options.header
    rows = [row for row in rows if row[0] >= (stated or 0)]
    content = [row for row in rows if not is_blank(row[1])]
    if stated and (not content or content[0][0] != stated):
        raise TfannError(f"{source}: `header` is {stated}, but that line is empty. Correct it.")
    if not content:
        raise TfannError(f"{source} is empty. Export the table again.")
    check_width(max(len(cells) for _, cells in content), source)
    shape = shape_of(content, options.missing)
    header = content[0] if stated else None
    if stated is None:
        known = (row for row in content if has_names(list(map(tidy, row[1])), expected.names))
        header = (next(known, None) if expected.names else None) or _find_header(
            rows, shape, source
        )
    if header is None:
        start = next(
            line for line, cells in content if shape.is_full(cells) or shape.is_data(cells)
        )
        layout = Layout([str(i) for i in range(shape.width)], start, shape, has_header=False)
        note(f"{source} has no header, so its columns are named 0 to {shape.width - 1}.")
    else:
        start, layout = header[0], _under_header(rows, header, shape, source, expected)
    if content[0][0] < start:
        note(f"{source}: the table starts at line {start}; what is above it is skipped.")
    return layout


def _is_remark(cells: list[str], shape: Shape) -> bool:
    """A line that cannot be a row of the table, wherever it stands."""
    if _MISTYPED.fullmatch("".join(cells).strip()):
        return False
    if len(cells) == 1 and shape.width > 2:
        return not is_value(cells[0]) and not missing_test(shape.missing)(cells[0])
    is_short = len(cells) < shape.width or len(filled(cells)) == 1
    return shape.label(cells) is not None and is_short and not shape.is_full(cells)


def _is_aside(cells: list[str], layout: Layout) -> bool:
    """A line that is no row of the table if a gap has ended that."""
    shape = layout.shape
    label, values = shape.label(cells), shape.count(cells)[0]
    if label:
        return not values or not shape.is_full(cells) or statistic_named(label) is not None
    if layout.has_header and is_blank(
        [c for c, name in zip(cells, layout.header, strict=False) if name]
    ):
        return True
    return len(cells) < shape.width and not shape.is_full(cells) and not is_value(filled(cells)[0])


def footer_line(rows: list[Row], layout: Layout, source: str) -> int | None:
    """Among the file's last rows, the line from which nothing is data any more."""
    cut = len(rows)
    for index in reversed(range(len(rows))):
        cells = rows[index][1]
        if is_blank(cells) or (cut == index + 1 and _is_remark(cells, layout.shape)):
            cut = index
        elif not _is_aside(cells, layout) and not _is_remark(cells, layout.shape):
            break
    skipped = [line for line, cells in rows[cut:] if not is_blank(cells)]
    if not skipped or rows[cut][0] <= layout.first_line:
        return None
    note(f"{source}: the table ends before line {skipped[0]}; the rest is skipped.")
    return rows[cut][0]

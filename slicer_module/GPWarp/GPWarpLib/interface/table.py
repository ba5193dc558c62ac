"""The table of pairs."""

import math
import re

import qt

_RED, _GREY = (220, 50, 50), (130, 130, 130)
_COLUMNS = {
    "Pair": "The fixed point's label. Double-click it to rename the pair.",
    "Distance": "How far, in mm, the moving point is from where the fit without it would put it.",
    "Status": "Outliers, check points and excluded pairs have no effect on the warp.",
}
_SORT_KEYS = (
    lambda verdict: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", verdict.label)],
    lambda verdict: -1 if math.isnan(verdict.distance) else verdict.distance,
    lambda verdict: verdict.status,
)


class PairTable:
    def __init__(self):
        self.widget = table = qt.QTableWidget(0, len(_COLUMNS))
        table.toolTip = "Click a row to see that pair, or press Page Down. Click a heading to sort."
        table.setHorizontalHeaderLabels(list(_COLUMNS))
        for column, tip in enumerate(_COLUMNS.values()):
            table.horizontalHeaderItem(column).setToolTip(tip)
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = 22
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.setEditTriggers(qt.QAbstractItemView.DoubleClicked)
        table.setFixedHeight(140)
        self.pairs, self._verdicts = [], []  # in the order of the rows
        self._sorting = None  # the column, and whether it descends

    @property
    def rows(self):
        return sorted(index.row() for index in self.widget.selectionModel().selectedRows())

    @property
    def selected(self):
        return [self.pairs[row] for row in self.rows]

    def sort(self, column):
        """Sort by a column, or the other way if it is sorted so. Distances start at the largest."""
        first = column, column == 1
        self._sorting = (column, not first[1]) if self._sorting == first else first
        header = self.widget.horizontalHeader()
        header.setSortIndicatorShown(True)
        order = qt.Qt.DescendingOrder if self._sorting[1] else qt.Qt.AscendingOrder
        header.setSortIndicator(column, order)

    def select(self, pairs):
        """Select rows, without the signal that a user's click gives."""
        table, wanted = self.widget, set(map(_identity, pairs))
        was_blocked = table.blockSignals(True)
        table.clearSelection()
        for row in (row for row, pair in enumerate(self.pairs) if _identity(pair) in wanted):
            table.setRangeSelected(
                qt.QTableWidgetSelectionRange(row, 0, row, len(_COLUMNS) - 1), True
            )
            table.scrollToItem(table.item(row, 0))
        table.blockSignals(was_blocked)

    def show(self, pairs, verdicts):
        """Rewrite the rows that changed. The selection stays with its pairs."""
        table, selected, rows = self.widget, self.selected, list(zip(pairs, verdicts, strict=True))
        if self._sorting:
            rows.sort(
                key=lambda row: _SORT_KEYS[self._sorting[0]](row[1]), reverse=self._sorting[1]
            )
        before = dict(zip(map(_identity, self.pairs), self._verdicts, strict=True))
        was_blocked = table.blockSignals(True)
        table.rowCount = len(rows)
        for row, (pair, verdict) in enumerate(rows):
            if self._verdicts[row : row + 1] != [verdict] or self.label(row) != verdict.label:
                self._write(row, verdict, pair.usable or pair.is_check)
            was = before.get(_identity(pair))
            news = pair.waiting or verdict.status == "Outlier"
            if news and (was is None or was.status != verdict.status):
                table.scrollToItem(table.item(row, 0))
        table.blockSignals(was_blocked)
        self.pairs, self._verdicts = [row[0] for row in rows], [row[1] for row in rows]
        if list(map(_identity, self.pairs)) != list(before):
            self.select(selected)

    def label(self, row):
        """The name in a row, which the user may just have typed."""
        return self.widget.item(row, 0).text()

    def _write(self, row, verdict, counts):
        distance = "" if math.isnan(verdict.distance) else f"{verdict.distance:.3g} mm"
        red = qt.QBrush(qt.QColor(*_RED, 110 * (verdict.status == "Outlier")))
        ink = qt.QBrush(
            self.widget.palette.color(qt.QPalette.Text) if counts else qt.QColor(*_GREY)
        )
        for column, text in enumerate((verdict.label, distance, verdict.status)):
            if self.widget.item(row, column) is None:  # An item may be in use, so it is kept.
                self.widget.setItem(row, column, item := qt.QTableWidgetItem())
                if column:
                    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
            item = self.widget.item(row, column)
            item.setText(text)
            item.setBackground(red)
            item.setForeground(ink)


def _identity(pair):
    return tuple(pair.row[:2])

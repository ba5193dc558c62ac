"""The table of pairs."""

import math
import re
from typing import NamedTuple

import qt

from GPWarpLib.interface.controls import silenced

_RED, _CLEAR, _GREY = (220, 50, 50, 110), (0, 0, 0, 0), (130, 130, 130, 255)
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


class _Row(NamedTuple):
    texts: tuple
    red: bool  # an outlier's background
    grey: bool  # the text of a pair that is neither fitted nor measured

    @classmethod
    def of(cls, pair, verdict):
        distance = "" if math.isnan(verdict.distance) else f"{verdict.distance:.3g} mm"
        texts = verdict.label, distance, verdict.status
        return cls(texts, verdict.status == "Outlier", not (pair.usable or pair.is_check))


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
        self.pairs, self._shown = [], []  # in the order of the rows
        self._statuses = {}  # by each pair's IDs, in that order too
        self._sorting = None  # the column, and whether it descends

    @property
    def rows(self):
        return sorted(index.row() for index in self.widget.selectionModel().selectedRows())

    @property
    def selected(self):
        return [self.pairs[row] for row in self.rows]

    def sort(self, column):
        """Sort by a column, or the other way if it is sorted so. Distances start at the largest."""
        descending = list(_COLUMNS)[column] == "Distance"
        if self._sorting == (column, descending):
            descending = not descending
        self._sorting = column, descending
        header = self.widget.horizontalHeader()
        header.setSortIndicatorShown(True)
        order = qt.Qt.DescendingOrder if descending else qt.Qt.AscendingOrder
        header.setSortIndicator(column, order)

    def select(self, pairs):
        """Select rows, without the signal that a user's click gives."""
        table, wanted = self.widget, {pair.ids for pair in pairs}
        with silenced(table):
            table.clearSelection()
            for row in (row for row, pair in enumerate(self.pairs) if pair.ids in wanted):
                cells = qt.QTableWidgetSelectionRange(row, 0, row, len(_COLUMNS) - 1)
                table.setRangeSelected(cells, True)
                table.scrollToItem(table.item(row, 0))

    def show(self, pairs, verdicts):
        """Rewrite the cells that changed. The selection stays with its pairs."""
        table, selected, rows = self.widget, self.selected, list(zip(pairs, verdicts, strict=True))
        if self._sorting:
            column, descending = self._sorting
            rows.sort(key=lambda row: _SORT_KEYS[column](row[1]), reverse=descending)
        before, self._statuses = self._statuses, {pair.ids: each.status for pair, each in rows}
        self.pairs = [pair for pair, _ in rows]
        with silenced(table):
            table.rowCount = len(rows)
            del self._shown[len(rows) :]
            for row, (pair, verdict) in enumerate(rows):
                self._write(row, _Row.of(pair, verdict))
                needs_work = pair.waiting or verdict.status == "Outlier"
                if needs_work and before.get(pair.ids) != verdict.status:
                    table.scrollToItem(table.item(row, 0))
        if list(self._statuses) != list(before):
            self.select(selected)

    def take_label(self, row):
        """The name that the user has just typed. The next `show` puts the pair's own there."""
        shown, label = self._shown[row], self.widget.item(row, 0).text()
        self._shown[row] = shown._replace(texts=(label, *shown.texts[1:]))
        return label

    def _write(self, row, new):
        table = self.widget
        if row == len(self._shown):
            self._shown.append(_Row(texts=("", "", ""), red=False, grey=False))
            for column in range(len(_COLUMNS)):
                item = qt.QTableWidgetItem()
                table.setItem(row, column, item)
                if column:
                    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
        old, self._shown[row] = self._shown[row], new
        for column, text in enumerate(new.texts):
            if text != old.texts[column]:
                table.item(row, column).setText(text)
            if new.red != old.red:
                table.item(row, column).setBackground(_brush(_RED if new.red else _CLEAR))
            if new.grey != old.grey:
                ink = qt.QBrush(table.palette.color(qt.QPalette.Text))
                table.item(row, column).setForeground(_brush(_GREY) if new.grey else ink)


def _brush(colour):
    return qt.QBrush(qt.QColor(*colour))

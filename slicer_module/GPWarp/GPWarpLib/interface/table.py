"""The table of pairs."""

import math

import qt

_RED, _GREY = (220, 50, 50), (130, 130, 130)
_COLUMNS = {
    "Pair": "The fixed point's label.",
    "Distance (mm)": "How far the moving point is from where all the other pairs would put it.",
    "Status": "Outliers and excluded pairs have no effect on the warp.",
}


class PairTable:
    def __init__(self):
        self.widget = table = qt.QTableWidget(0, len(_COLUMNS))
        table.toolTip = "Click a row to see that pair. Shift-click to select several."
        table.setHorizontalHeaderLabels(list(_COLUMNS))
        for column, tip in enumerate(_COLUMNS.values()):
            table.horizontalHeaderItem(column).setToolTip(tip)
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.verticalHeader().hide()
        table.verticalHeader().defaultSectionSize = 22
        table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.minimumHeight = 160
        self._pairs, self._verdicts = [], []

    @property
    def selected(self):
        rows = sorted(index.row() for index in self.widget.selectionModel().selectedRows())
        return [self._pairs[row] for row in rows]

    def show(self, pairs, verdicts):
        """Rewrite the rows that changed. If pairs came or went, nothing stays selected."""
        table = self.widget
        was_blocked = table.blockSignals(True)
        if [_identity(pair) for pair in pairs] != [_identity(pair) for pair in self._pairs]:
            table.clearSelection()
        table.rowCount = len(pairs)
        for row, verdict in enumerate(verdicts):
            if row >= len(self._verdicts) or verdict != self._verdicts[row]:
                self._write(row, verdict, pairs[row].usable)
        before = dict(zip(map(_identity, self._pairs), self._verdicts, strict=True))
        for row, (pair, verdict) in enumerate(zip(pairs, verdicts, strict=True)):
            was = before.get(_identity(pair))
            news = pair.waiting or verdict.status == "Outlier"
            if news and not pair.automatic and (was is None or was.status != verdict.status):
                table.scrollToItem(table.item(row, 0))
        self._pairs, self._verdicts = pairs, verdicts
        table.blockSignals(was_blocked)

    def _write(self, row, verdict, usable):
        distance = "" if math.isnan(verdict.distance) else f"{verdict.distance:.3g}"
        for column, text in enumerate((verdict.label, distance, verdict.status)):
            item = qt.QTableWidgetItem(text)
            if verdict.status == "Outlier":
                item.setBackground(qt.QBrush(qt.QColor(*_RED, 110)))
            elif not usable:
                item.setForeground(qt.QBrush(qt.QColor(*_GREY)))
            self.widget.setItem(row, column, item)


def _identity(pair):
    return pair.automatic, *pair.row[:2]

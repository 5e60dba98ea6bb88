// SPDX-License-Identifier: GPL-2.0
// A cursor over a chart's cells, which the pointer and the arrow keys move.
/* global svg, readout, onKeys */
/* exported gridCursor */

// `grid` is in the chart's units, and `tops` has each row's upper edge. Returns the line that
// shows `describe(row, column)`. A click or a drag calls `onDrag(first, last)` with its rows.
function gridCursor(chart, grid, describe, onDrag = () => {}) {
    const {left, columns, width, tops, height} = grid;
    const cursor = svg("rect", {class: "cursor", width: 0, height});
    const details = readout("Point at the chart, or focus it and use the arrow keys.");
    chart.append(cursor);
    chart.setAttribute("tabindex", 0);
    chart.setAttribute("role", "application");

    let row = 0;
    let column = 0;
    const moveTo = (toRow, toColumn) => {
        if (toRow < 0 || toRow >= tops.length || toColumn < 0 || toColumn >= columns)
            return;
        [row, column] = [toRow, toColumn];
        cursor.setAttribute("x", left + column * width);
        cursor.setAttribute("y", tops[row]);
        cursor.setAttribute("width", width);
        details.textContent = describe(row, column);
    };
    chart.addEventListener("mousemove", event => {
        const {x, y} = new DOMPoint(event.clientX, event.clientY)
            .matrixTransform(chart.getScreenCTM().inverse());
        moveTo(tops.findIndex(top => y >= top && y < top + height), Math.floor((x - left) / width));
    });
    let pressedRow = null;
    chart.addEventListener("mousedown", () => {
        pressedRow = row;
    });
    for (const type of ["mousemove", "mouseup"]) {
        chart.addEventListener(type, event => {
            if (pressedRow !== null && (type === "mouseup" || event.buttons > 0))
                onDrag(Math.min(pressedRow, row), Math.max(pressedRow, row));
            pressedRow = event.buttons > 0 ? pressedRow : null;
        });
    }
    chart.addEventListener("focusin", () => moveTo(row, column));
    onKeys(chart, {
        ArrowUp: () => moveTo(row - 1, column),
        ArrowDown: () => moveTo(row + 1, column),
        ArrowLeft: () => moveTo(row, column - 1),
        ArrowRight: () => moveTo(row, column + 1),
        PageUp: () => moveTo(Math.max(row - 10, 0), column),
        PageDown: () => moveTo(Math.min(row + 10, tops.length - 1), column),
        Home: () => moveTo(row, 0),
        End: () => moveTo(row, columns - 1),
    });
    return details;
}

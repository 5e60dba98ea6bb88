// SPDX-License-Identifier: GPL-2.0
// Accesses by physical address and time. Addresses that have no samples shrink to a dashed line.
/* global html, svg, counted, grouped, note, legend, gridCursor, inChunks, scroller, HeatTotals */
/* exported drawHeatMap */

// The plot's place in the chart, and the most steps on its axis of time.
const widePlot = {left: 170, width: 840, chartWidth: 1100, steps: 7};
const narrowPlot = {left: 132, width: 172, chartWidth: 366, steps: 2};
const plotTop = 10;
const heatShades = 8;
const labelHeight = 15;

function durationText(seconds) {
    const [unit, size] = seconds >= 1 ? ["s", 1] : seconds >= 1e-3 ? ["ms", 1e-3] : ["µs", 1e-6];
    return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

// The least value of each shade. They grow by a constant factor, as heat spans many magnitudes.
function shadeFloors(values) {
    const least = values.reduce((a, b) => Math.min(a, b));
    const most = values.reduce((a, b) => Math.max(a, b));
    const floors = Array.from({length: heatShades}, (_, shade) => {
        const exact = least * ((most + 1) / least) ** (shade / heatShades);
        return shade === 0 ? least : Number(Math.ceil(exact).toPrecision(2));
    });
    return [...new Set(floors)].filter(floor => floor >= least && floor <= most);
}

class HeatMapView {
    constructor(view, isNarrow) {
        this.view = view;
        this.plot = isNarrow ? narrowPlot : widePlot;
        this.cells = inChunks(view.cells, 4).map(
            ([row, column, samples, cycles]) => ({row, column, samples, cycles}));
        this.cellAt = new Map(this.cells.map(
            cell => [cell.row * view.columns + cell.column, cell]));
        this.lay();

        this.shades = svg("g", {class: "cells"});
        this.key = html("div");
        this.picked = svg("rect", {class: "picked", x: this.plot.left, width: this.plot.width});
        const totals = new HeatTotals(view.rows, this.cells, (...rows) => this.showRange(...rows));
        const chart = svg("svg", {viewBox: `0 0 ${this.plot.chartWidth} ${this.bottom + 46}`,
                                  "aria-label": "Heat map of physical memory. Arrow keys move."},
            svg("rect", {class: "plot", x: this.plot.left, y: plotTop, width: this.plot.width,
                         height: this.bottom - plotTop}),
            this.shades, this.addressAxis(), this.gaps(), this.timeAxis(), this.picked);
        const details = gridCursor(chart, {
            left: this.plot.left, columns: view.columns, width: this.width,
            tops: this.tops, height: this.height,
        }, (row, column) => this.describe(row, column), (...rows) => totals.pick(...rows));

        const measure = html("select", {}, html("option", {value: "samples"}, "samples"),
                             html("option", {value: "cycles"}, "cycles of latency"));
        measure.addEventListener("change", () => this.paint(measure.value));
        this.element = html("div", {class: "heat-map"},
            this.cells.some(cell => cell.cycles > 0) &&
                html("div", {class: "tools"}, html("label", {}, "Colour by ", measure)),
            totals.tools, details, scroller(chart), this.key,
            note(`A row is ${view.row_size} and a column ${durationText(view.step)}. ` +
                 "Drag over rows for their total." +
                 (view.rows.some(row => row.gap)
                     ? " A dashed line stands for addresses that have no samples." : "")),
            totals.table());
        this.paint("samples");
    }

    // The whole map needs no outline.
    showRange(first, last) {
        const isAll = first === 0 && last === this.tops.length - 1;
        const height = this.tops[last] + this.height - this.tops[first];
        this.picked.setAttribute("y", this.tops[first]);
        this.picked.setAttribute("height", isAll ? 0 : height);
    }

    lay() {
        const {rows, columns} = this.view;
        const gaps = rows.filter(row => row.gap).length;
        const gapHeight = gaps <= 12 ? labelHeight : gaps <= 40 ? 5 : 2;
        this.width = this.plot.width / columns;
        this.height = Math.max(3, Math.min(22, Math.floor(440 / rows.length)));
        this.bottom = plotTop;
        this.tops = rows.map(row => {
            this.bottom += this.height + (row.gap ? gapHeight : 0);
            return this.bottom - this.height;
        });
        this.gapHeight = gapHeight;
    }

    // The start of each range gets the first claim to a label, and other rows fill in.
    addressAxis() {
        const {rows} = this.view;
        const labelled = [];
        const claim = (row, room) => {
            if (labelled.every(other => Math.abs(this.tops[other] - this.tops[row]) >= room))
                labelled.push(row);
        };
        rows.forEach((row, index) => (index === 0 || row.gap) && claim(index, labelHeight));
        const stride = 2 ** Math.max(0, Math.ceil(Math.log2(2 * labelHeight / this.height)));
        for (let index = 0, start = 0; index < rows.length; index++) {
            start = rows[index].gap ? index : start;
            if ((index - start) % stride === 0)
                claim(index, labelHeight + 4);
        }
        const middle = (plotTop + this.bottom) / 2;
        const isTall = this.bottom > 130 && this.plot === widePlot;
        return [
            svg("text", {class: "axis", "text-anchor": isTall ? "middle" : "start",
                         transform: isTall ? `translate(14 ${middle}) rotate(-90)`
                                           : `translate(0 ${this.bottom + 38})`},
                "Physical address"),
            ...labelled.flatMap(index => {
                const y = this.tops[index] + this.height / 2;
                const {left} = this.plot;
                return [svg("line", {class: "mark", x1: left - 5, x2: left, y1: y, y2: y}),
                        svg("text", {class: "tick address", x: left - 8, y: y + 4,
                                     "text-anchor": "end"}, rows[index].first)];
            })];
    }

    gaps() {
        const right = this.plot.left + this.plot.width;
        let free = 0;
        return this.view.rows.flatMap(({gap}, index) => {
            const y = this.tops[index] - this.gapHeight / 2;
            if (!gap)
                return [];
            const hasRoom = y >= free;
            free = hasRoom ? y + labelHeight : free;
            return [svg("line", {class: "gap", x1: this.plot.left, x2: right, y1: y, y2: y}),
                    hasRoom && svg("text", {class: "tick skipped", x: right + 6, y: y + 4}, gap)];
        });
    }

    timeAxis() {
        const {start, step, columns} = this.view;
        const {left, width, steps} = this.plot;
        const span = step * columns;
        const magnitude = 10 ** Math.floor(Math.log10(span / steps));
        const pitch = magnitude * [1, 2, 5, 10].find(times => times * magnitude >= span / steps);
        const decimals = Math.max(0, -Math.floor(Math.log10(pitch) + 1e-9));
        const parts = [svg("text", {class: "axis", x: left + width / 2, y: this.bottom + 38,
                                    "text-anchor": "middle"},
                           "Time in seconds, as --time takes it")];
        for (let tick = 0; tick <= steps; tick++) {
            const time = (Math.ceil(start / pitch) + tick) * pitch;
            const x = left + width * (time - start) / span;
            if (x >= left && x <= left + width) {
                parts.push(
                    svg("line", {class: "mark", x1: x, x2: x,
                                 y1: this.bottom, y2: this.bottom + 5}),
                    svg("text", {class: "tick time", x, y: this.bottom + 18,
                                 "text-anchor": "middle"}, time.toFixed(decimals)));
            }
        }
        return parts;
    }

    // One path for each shade is far lighter than an element for each cell.
    paint(measure) {
        const cells = this.cells.filter(cell => cell[measure] > 0);
        const floors = shadeFloors(cells.map(cell => cell[measure]));
        const paths = floors.map(() => "");
        for (const cell of cells) {
            const shade = floors.filter(floor => floor <= cell[measure]).length - 1;
            paths[shade] += `M${this.plot.left + cell.column * this.width} ${this.tops[cell.row]}` +
                `h${this.width}v${this.height}h${-this.width}z`;
        }
        const classOf = shade => "shade" + (floors.length === 1 ? heatShades / 2
            : Math.round(shade * (heatShades - 1) / (floors.length - 1)));
        this.shades.replaceChildren(
            ...paths.map((d, shade) => svg("path", {class: classOf(shade), d})));
        this.key.replaceChildren(legend(
            `${measure === "samples" ? "Samples" : "Cycles"} in a cell, at least:`,
            floors.map((floor, shade) => [classOf(shade), grouped(floor)])));
    }

    describe(row, column) {
        const {rows, columns, start, step} = this.view;
        const {first, last, node} = rows[row];
        const {samples, cycles} = this.cellAt.get(row * columns + column) || {samples: 0};
        const time = at => (start + at * step).toFixed(6);
        return `${first} to ${last}${node && ` on node ${node}`}, ` +
            `${time(column)} to ${time(column + 1)} s: ${counted(samples, "sample")}` +
            (cycles ? `, ${counted(cycles, "cycle")}` : "");
    }
}

function drawHeatMap(view, isNarrow) {
    return new HeatMapView(view, isNarrow).element;
}

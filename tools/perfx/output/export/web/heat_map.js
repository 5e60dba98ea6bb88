// SPDX-License-Identifier: GPL-2.0
// Accesses by physical address and time. Addresses that have no samples shrink to a dashed line.
/* global html, svg, counted, grouped, note, legend, gridCursor, inChunks */
/* exported drawHeatMap */

const heatWidth = 1100;
const plotLeft = 170;
const plotWidth = heatWidth - plotLeft - 90;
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
    constructor(view) {
        this.view = view;
        this.cells = inChunks(view.cells, 4).map(
            ([row, column, samples, cycles]) => ({row, column, samples, cycles}));
        this.cellAt = new Map(this.cells.map(
            cell => [cell.row * view.columns + cell.column, cell]));
        this.lay();

        this.shades = svg("g", {class: "cells"});
        this.key = html("div");
        const chart = svg("svg", {viewBox: `0 0 ${heatWidth} ${this.bottom + 46}`,
                                  "aria-label": "Heat map of physical memory. Arrow keys move."},
            svg("rect", {class: "plot", x: plotLeft, y: plotTop, width: plotWidth,
                         height: this.bottom - plotTop}),
            this.shades, this.addressAxis(), this.gaps(), this.timeAxis());
        const details = gridCursor(chart, {
            left: plotLeft, columns: view.columns, width: this.width,
            tops: this.tops, height: this.height,
        }, (row, column) => this.describe(row, column));

        const measure = html("select", {}, html("option", {value: "samples"}, "samples"),
                             html("option", {value: "cycles"}, "cycles of latency"));
        measure.addEventListener("change", () => this.paint(measure.value));
        this.element = html("div", {class: "heat-map"},
            this.cells.some(cell => cell.cycles > 0) &&
                html("div", {class: "tools"}, html("label", {}, "Colour by ", measure)),
            details, html("div", {class: "scroll"}, chart), this.key,
            note(`A row is ${view.row_size} and a column ${durationText(view.step)}.` +
                 (view.rows.some(row => row.gap)
                     ? " A dashed line stands for addresses that have no samples." : "")));
        this.paint("samples");
    }

    lay() {
        const {rows, columns} = this.view;
        const gaps = rows.filter(row => row.gap).length;
        const gapHeight = gaps <= 12 ? labelHeight : gaps <= 40 ? 5 : 2;
        this.width = plotWidth / columns;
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
        const isTall = this.bottom > 130;
        return [
            svg("text", {class: "axis", "text-anchor": isTall ? "middle" : "start",
                         transform: isTall ? `translate(14 ${middle}) rotate(-90)`
                                           : `translate(0 ${this.bottom + 38})`},
                "Physical address"),
            ...labelled.flatMap(index => {
                const y = this.tops[index] + this.height / 2;
                return [svg("line", {class: "mark", x1: plotLeft - 5, x2: plotLeft, y1: y, y2: y}),
                        svg("text", {class: "tick address", x: plotLeft - 8, y: y + 4,
                                     "text-anchor": "end"}, rows[index].first)];
            })];
    }

    gaps() {
        const right = plotLeft + plotWidth;
        let free = 0;
        return this.view.rows.flatMap(({gap}, index) => {
            const y = this.tops[index] - this.gapHeight / 2;
            if (!gap)
                return [];
            const hasRoom = y >= free;
            free = hasRoom ? y + labelHeight : free;
            return [svg("line", {class: "gap", x1: plotLeft, x2: right, y1: y, y2: y}),
                    hasRoom && svg("text", {class: "tick skipped", x: right + 6, y: y + 4},
                                   `+${gap}`)];
        });
    }

    timeAxis() {
        const {start, step, columns} = this.view;
        const span = step * columns;
        const magnitude = 10 ** Math.floor(Math.log10(span / 7));
        const pitch = magnitude * [1, 2, 5, 10].find(factor => factor * magnitude >= span / 7);
        const decimals = Math.max(0, -Math.floor(Math.log10(pitch) + 1e-9));
        const parts = [svg("text", {class: "axis", x: plotLeft + plotWidth / 2, y: this.bottom + 38,
                                    "text-anchor": "middle"},
                           "Time in seconds, as --time takes it")];
        for (let tick = 0; tick <= 7; tick++) {
            const time = (Math.ceil(start / pitch) + tick) * pitch;
            const x = plotLeft + plotWidth * (time - start) / span;
            if (x >= plotLeft && x <= plotLeft + plotWidth) {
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
            paths[shade] += `M${plotLeft + cell.column * this.width} ${this.tops[cell.row]}` +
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

function drawHeatMap(view) {
    return new HeatMapView(view).element;
}

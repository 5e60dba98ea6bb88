// SPDX-License-Identifier: GPL-2.0
// The heat map's totals for ranges of addresses: any that the reader picks, and each with no hole.
/* global html, counted, grouped, percent, drawTable, drawFold */
/* exported HeatTotals */

const mostOpenRanges = 8;

class HeatTotals {
    // `onPick(first, last)` hears of each range of rows that is picked.
    constructor(rows, cells, onPick) {
        this.rows = rows;
        this.cells = cells;
        this.onPick = onPick;
        this.all = this.sumOf(0, rows.length - 1);

        const choice = edge => html("select", {}, rows.map(row => html("option", {}, row[edge])));
        this.from = choice("first");
        this.to = choice("last");
        // The end that was moved takes the other along, if it passes that.
        this.from.addEventListener("change", () => this.pick(
            this.from.selectedIndex, Math.max(this.from.selectedIndex, this.to.selectedIndex)));
        this.to.addEventListener("change", () => this.pick(
            Math.min(this.from.selectedIndex, this.to.selectedIndex), this.to.selectedIndex));
        this.total = html("span", {class: "total", role: "status"});
        this.tools = html("div", {class: "tools range"},
            html("label", {}, "Total from ", this.from), html("label", {}, "to ", this.to),
            this.total);
        this.pick(0, rows.length - 1);
    }

    sumOf(first, last) {
        const cells = this.cells.filter(({row}) => row >= first && row <= last);
        const sum = field => cells.reduce((total, cell) => total + cell[field], 0);
        return {samples: sum("samples"), cycles: sum("cycles")};
    }

    pick(first, last) {
        this.from.selectedIndex = first;
        this.to.selectedIndex = last;
        const {samples, cycles} = this.sumOf(first, last);
        this.total.textContent =
            `${counted(samples, "sample")} (${percent(samples, this.all.samples)})` +
            (cycles ? `, ${counted(cycles, "cycle")} (${percent(cycles, this.all.cycles)})` : "");
        this.onPick(first, last);
    }

    // One row for each run of the map's rows that no dashed line interrupts.
    table() {
        const {rows, all} = this;
        const starts = rows.flatMap((row, index) => index === 0 || row.gap ? [index] : []);
        const ranges = starts.map((first, index) => {
            const last = (starts[index + 1] || rows.length) - 1;
            return {index, name: `${rows[first].first} to ${rows[last].last}`,
                    ...this.sumOf(first, last)};
        });
        const column = (heading, type, field, text) => {
            const sorted = [...ranges].sort((a, b) => a[field] - b[field]);
            return {heading, type, texts: sorted.map(text),
                    places: ranges.map(range => sorted.indexOf(range))};
        };
        const columns = [
            column("Share", "share", "samples", range => percent(range.samples, all.samples)),
            column("Samples", "number", "samples", range => grouped(range.samples)),
            ...all.cycles ? [column("Cycles", "number", "cycles", one => grouped(one.cycles))] : [],
            column("Addresses", "key", "index", range => range.name)];
        return drawFold("Totals by address range", ranges.length <= mostOpenRanges, () =>
            drawTable({name: "ranges", caption: [], notes: [], rows: ranges.length, columns}));
    }
}

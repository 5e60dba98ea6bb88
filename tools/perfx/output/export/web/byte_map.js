// SPDX-License-Identifier: GPL-2.0
// A cache line byte by byte: its fields, and beneath them where each thread reads and writes.
/* global html, svg, counted, grouped, note, legend, gridCursor, scroller */
/* exported drawByteMap */

// A narrow window gets the line in strips, one beneath another.
const wideByteMap = {left: 204, chartWidth: 1100, stripBytes: Infinity};
const narrowByteMap = {left: 92, chartWidth: 340, stripBytes: 16};
const stripGap = 10;
const partyHeight = 22;
const partsTop = 20;
const partiesTop = partsTop + partyHeight + 4;

function hexOffset(offset) {
    return `0x${offset.toString(16).padStart(2, "0")}`;
}

// SVG cuts no text short by itself.
function lettersIn(width) {
    return Math.floor((width - 2) / 6.7);
}

// The first of `texts` that fits, or else the start of the last.
function fitted(texts, width) {
    const room = lettersIn(width);
    const whole = texts.find(text => [...text].length <= room);
    if (whole !== undefined)
        return whole;
    return room < 3 ? "" : `${[...texts[texts.length - 1]].slice(0, room - 1).join("")}…`;
}

// The longest first. Of a field's path, the end says most.
function partLabels({kind, name}) {
    if (kind === "padding")
        return ["padding", "pad", ""];
    const member = name.slice(name.lastIndexOf(".") + 1);
    return [name, member, member.slice(Math.max(member.lastIndexOf("["), 0))];
}

function partText({kind, name, type}) {
    return kind === "padding" ? "padding" : kind === "field" ? `${name} (${type})` : name;
}

// Where a sample does not say how wide its access is, a mark covers its field, or else one byte.
// The `unsure` accesses are those of a watchpoint for both reads and writes.
function marksOf(party, partAt) {
    return party.marks.map(([offset, loads, stores, locked, hits, width, unsure], i) => {
        const part = partAt(offset);
        const next = i + 1 < party.marks.length ? party.marks[i + 1][0] : Infinity;
        const size = width || (part.kind === "field" ? part.offset + part.size - offset : 1);
        const end = Math.min(offset + size, next);
        const known = stores + locked === 0 ? "reads" : loads === 0 ? "writes" : "both";
        const use = unsure && loads + stores === 0 ? "unsure" : known;
        return {offset, end, next, loads, stores, locked, hits, use, width, unsure};
    });
}

// Some of a line's bytes, from `first` up to `end`, with a row for each party.
class ByteStrip {
    constructor({left, chartWidth}, first, end, top, partyCount) {
        Object.assign(this, {left, chartWidth, first, end, top});
        this.step = (chartWidth - left) / (end - first);
        this.tops = Array.from({length: partyCount},
                               (_, row) => top + partiesTop + row * partyHeight);
        this.bottom = top + partiesTop + partyCount * partyHeight;
    }

    // The offset and the size of what this strip has of some bytes.
    clip(offset, end) {
        const first = Math.max(offset, this.first);
        return [first, Math.min(end, this.end) - first];
    }

    box(kind, offset, size, y, text, isBeside) {
        const x = this.left + (offset - this.first) * this.step;
        const width = size * this.step - 1;
        const place = isBeside ? {class: "beside", x: x + width + 4}
                               : {x: x + width / 2, "text-anchor": "middle"};
        return svg("g", {class: kind, "data-offset": offset, "data-size": size},
            svg("rect", {x, y: y + 1, width, height: partyHeight - 2, rx: 2}),
            svg("text", {...place, y: y + 15}, text));
    }

    ruler() {
        const parts = [];
        for (let offset = this.first; offset <= this.end; offset += 8) {
            const x = this.left + (offset - this.first) * this.step - 0.5;
            parts.push(
                svg("line", {class: "grid", x1: x, x2: x, y1: this.top + 4, y2: this.bottom}),
                offset < this.end && svg("text", {class: "tick address", x: x + 3,
                                                  y: this.top + 14}, hexOffset(offset)));
        }
        return parts;
    }

    part(part) {
        const [offset, size] = this.clip(part.offset, part.offset + part.size);
        return size > 0 && this.box(`part ${part.kind}`, offset, size, this.top + partsTop,
                                    fitted(partLabels(part), size * this.step));
    }

    // A mark that goes on from the strip before has its figure only there.
    mark(mark, y) {
        const [offset, size] = this.clip(mark.offset, mark.end);
        const letters = {reads: "R", writes: "W", both: "RW", unsure: "?"}[mark.use];
        const hasFigure = mark.hits > 0 && offset === mark.offset;
        const text = hasFigure ? `${letters} ${grouped(mark.hits)}` : letters;
        const width = size * this.step;
        const free = (Math.min(mark.next, this.end) - mark.end) * this.step - 4;
        const isBeside = text.length > lettersIn(width) && text.length <= lettersIn(free);
        return size > 0 && this.box(`use ${mark.use}${mark.hits > 0 ? " waits" : ""}`, offset, size,
                                    y, isBeside ? text : fitted([text, letters, ""], width),
                                    isBeside);
    }

    draw(parts, parties, marks) {
        const drawParty = (y, row) => svg("g", {class: "party"},
            svg("line", {class: "grid", x1: 0, x2: this.chartWidth, y1: y, y2: y}),
            svg("text", {class: "who", x: 0, y: y + 15},
                fitted([parties[row].name], this.left - 6)),
            marks[row].map(mark => this.mark(mark, y)));
        return [this.ruler(),
                svg("text", {class: "tick", x: 0, y: this.top + 14}, "Offset"),
                svg("text", {class: "tick", x: 0, y: this.top + partsTop + 15}, "Data"),
                parts.map(part => this.part(part)), this.tops.map(drawParty)];
    }
}

function drawByteMap(view, isNarrow) {
    const {size, parts, parties} = view;
    const shape = isNarrow ? narrowByteMap : wideByteMap;
    const columns = Math.min(size, shape.stripBytes);
    const partAt = offset => parts.find(part => offset < part.offset + part.size);
    const marks = parties.map(party => marksOf(party, partAt));
    const strips = [];
    for (let first = 0, top = 0; first < size; first += columns) {
        strips.push(new ByteStrip(shape, first, first + columns, top, parties.length));
        top = strips[strips.length - 1].bottom + stripGap;
    }

    const {bottom, step} = strips[strips.length - 1];
    const chart = svg("svg", {viewBox: `0 0 ${shape.chartWidth + 1} ${bottom + 2}`,
                              "aria-label": "Byte map of the line. Arrow keys move."},
        strips.flatMap(strip => strip.draw(parts, parties, marks)));
    const grid = {left: shape.left, columns, width: step, height: partyHeight,
                  tops: strips.flatMap(strip => strip.tops)};
    const details = gridCursor(chart, grid, (gridRow, column) => {
        const row = gridRow % parties.length;
        const offset = strips[Math.floor(gridRow / parties.length)].first + column;
        const mark = marks[row].find(one => offset >= one.offset && offset < one.end);
        const place = `${hexOffset(offset)} ${partText(partAt(offset))}`.trim();
        return `${parties[row].name} at ${place}: ` + (!mark ? "no samples"
            : `${counted(mark.loads, "load")}, ${counted(mark.stores, "store")}, ` +
              (mark.unsure ? `${grouped(mark.unsure)} of either kind, ` : "") +
              `${grouped(mark.locked)} locked; ${view.hits}: ${grouped(mark.hits)}`);
    });
    return html("div", {class: "byte-map"}, details, scroller(chart),
        legend("", [["reads", "R: reads"], ["writes", "W: writes"], ["both", "RW: both"],
                    ...marks.flat().some(mark => mark.use === "unsure")
                        ? [["unsure", "?: reads or writes"]] : [],
                    ["waits", `has ${view.hits}, with their number if it fits`]]),
        parts.every(part => part.kind !== "field") && marks.flat().some(mark => !mark.width) &&
            note("No type is known, so a mark is the first byte of an access. " +
                 "DWARF gives a variable's fields, and c2c's --type-of a mapping's."));
}

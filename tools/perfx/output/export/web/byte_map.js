// SPDX-License-Identifier: GPL-2.0
// A cache line byte by byte: its fields, and beneath them where each thread reads and writes.
/* global html, svg, counted, grouped, note, legend, gridCursor */
/* exported drawByteMap */

const byteMapWidth = 1100;
const bytesLeft = 204;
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
    return room < 2 ? "" : `${[...texts[texts.length - 1]].slice(0, room - 1).join("")}…`;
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

// A sample does not say how wide its access is, so a mark covers its field, or else one byte.
function marksOf(party, partAt) {
    return party.marks.map(([offset, loads, stores, locked, hits], i) => {
        const part = partAt(offset);
        const next = i + 1 < party.marks.length ? party.marks[i + 1][0] : Infinity;
        const end = Math.min(part.kind === "field" ? part.offset + part.size : offset + 1, next);
        const use = stores + locked === 0 ? "reads" : loads === 0 ? "writes" : "both";
        return {offset, end, next, loads, stores, locked, hits, use};
    });
}

function byteBox(kind, offset, size, y, step, text, isBeside) {
    const x = bytesLeft + offset * step;
    const width = size * step - 1;
    const place = isBeside ? {class: "beside", x: x + width + 4}
                           : {x: x + width / 2, "text-anchor": "middle"};
    return svg("g", {class: kind, "data-offset": offset, "data-size": size},
        svg("rect", {x, y: y + 1, width, height: partyHeight - 2, rx: 2}),
        svg("text", {...place, y: y + 15}, text));
}

function byteRuler(size, step, bottom) {
    const parts = [];
    for (let offset = 0; offset <= size; offset += 8) {
        const x = bytesLeft + offset * step - 0.5;
        parts.push(svg("line", {class: "grid", x1: x, x2: x, y1: 4, y2: bottom}),
                   offset < size && svg("text", {class: "tick address", x: x + 3, y: 14},
                                        hexOffset(offset)));
    }
    return parts;
}

function drawByteMap(view) {
    const {size, parts, parties} = view;
    const step = (byteMapWidth - bytesLeft) / size;
    const partAt = offset => parts.find(part => offset < part.offset + part.size);
    const marks = parties.map(party => marksOf(party, partAt));
    const tops = parties.map((_, row) => partiesTop + row * partyHeight);
    const bottom = partiesTop + parties.length * partyHeight;

    const drawPart = part => byteBox(`part ${part.kind}`, part.offset, part.size, partsTop, step,
        fitted(partLabels(part), part.size * step));
    const drawMark = (mark, row) => {
        const letters = {reads: "R", writes: "W", both: "RW"}[mark.use];
        const text = mark.hits > 0 ? `${letters} ${grouped(mark.hits)}` : letters;
        const width = (mark.end - mark.offset) * step;
        const free = (Math.min(mark.next, size) - mark.end) * step - 4;
        const isBeside = text.length > lettersIn(width) && text.length <= lettersIn(free);
        return byteBox(`use ${mark.use}${mark.hits > 0 ? " waits" : ""}`, mark.offset,
                       mark.end - mark.offset, tops[row], step,
                       isBeside ? text : fitted([text, letters, ""], width), isBeside);
    };
    const drawParty = (party, row) => svg("g", {class: "party"},
        svg("line", {class: "grid", x1: 0, x2: byteMapWidth, y1: tops[row], y2: tops[row]}),
        svg("text", {class: "who", x: 0, y: tops[row] + 15},
            fitted([party.name], bytesLeft - 6)),
        marks[row].map(mark => drawMark(mark, row)));
    const chart = svg("svg", {viewBox: `0 0 ${byteMapWidth + 1} ${bottom + 2}`,
                              "aria-label": "Byte map of the line. Arrow keys move."},
        byteRuler(size, step, bottom),
        svg("text", {class: "tick", x: 0, y: 14}, "Offset in the line"),
        svg("text", {class: "tick", x: 0, y: partsTop + 15}, "Data"),
        parts.map(drawPart), parties.map(drawParty));

    const grid = {left: bytesLeft, columns: size, width: step, tops, height: partyHeight};
    const details = gridCursor(chart, grid, (row, offset) => {
        const mark = marks[row].find(one => offset >= one.offset && offset < one.end);
        const place = `${hexOffset(offset)} ${partText(partAt(offset))}`.trim();
        return `${parties[row].name} at ${place}: ` + (!mark ? "no samples"
            : `${counted(mark.loads, "load")}, ${counted(mark.stores, "store")}, ` +
              `${grouped(mark.locked)} locked; ${view.hits}: ${grouped(mark.hits)}`);
    });
    return html("div", {class: "byte-map"}, details, html("div", {class: "scroll"}, chart),
        legend("", [["reads", "R: reads"], ["writes", "W: writes"], ["both", "RW: both"],
                    ["waits", `has ${view.hits}, with their number if it fits`]]),
        parts.every(part => part.kind !== "field") &&
            note("No type is known, so a mark is the first byte of an access. " +
                 "DWARF gives a variable's fields, and c2c's --type-of a mapping's."));
}

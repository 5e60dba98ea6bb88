// SPDX-License-Identifier: GPL-2.0
// A histogram of latencies for each level, one beneath another on the same axis.
/* global html, svg, counted, grouped, percent, note, gridCursor, scroller */
/* exported drawHistograms */

// A level's text is beside its bars, or in a narrow window above them.
const wideBars = {left: 330, width: 750, chartWidth: 1100, levelHeight: 58};
const narrowBars = {left: 10, width: 340, chartWidth: 366, levelHeight: 110};
const tallestBar = 46;

function bucketText([least, most]) {
    return least === most ? grouped(least) : `${grouped(least)} to ${grouped(most)}`;
}

// Powers of two, unless the range is so short that each bucket can have its number.
function latencyAxis(buckets, {left, width, step}, bottom) {
    const parts = [];
    let free = 0;
    buckets.forEach(([least], i) => {
        const x = left + i * step;
        const text = least < 1e6 ? grouped(least) : least.toExponential(0);
        if (x < free || (step < 40 && !Number.isInteger(Math.log2(least || 1))))
            return;
        free = x + 8 * text.length + 12;
        parts.push(svg("line", {class: "grid", x1: x, x2: x, y1: 0, y2: bottom + 5}),
                   svg("text", {class: "tick", x, y: bottom + 18, "text-anchor": "middle"}, text));
    });
    parts.push(svg("text", {class: "axis", x: left + width / 2, y: bottom + 38,
                            "text-anchor": "middle"}, "Latency in cycles"));
    return parts;
}

function levelHistogram(level, index, {left, width, step, levelHeight}) {
    const floor = (index + 1) * levelHeight;
    const tallest = Math.max(...level.counts);
    const bars = level.counts.map((count, i) => {
        // One slow sample among millions is what a reader looks for.
        const height = Math.max(1.5, tallestBar * count / tallest);
        return count > 0 && svg("rect", {class: "bar", x: left + i * step, y: floor - height,
                                         width: Math.max(step - 1, 1), height});
    });
    const top = floor - levelHeight;
    const line = (kind, y, text) => svg("text", {class: kind, x: 0, y: top + y}, text);
    return svg("g", {class: "level"},
        line("name", 21, level.name),
        line("tick", 37, `${counted(level.samples, "sample")}, ` +
                         `${percent(level.share, 100)} of all latency`),
        line("tick", 52, ["p50", "p90", "p99"].map(p => `${p} ${grouped(level[p])}`).join(", ")),
        svg("line", {class: "grid", x1: 0, x2: left + width, y1: floor, y2: floor}),
        bars);
}

function drawHistograms({buckets, levels}, isNarrow) {
    const {left, width, chartWidth, levelHeight} = isNarrow ? narrowBars : wideBars;
    const step = Math.min(width / buckets.length, 80);
    const bars = {left, width, step, levelHeight};
    const bottom = levels.length * levelHeight;
    const chart = svg("svg", {viewBox: `0 0 ${chartWidth} ${bottom + 46}`,
                              "aria-label": "Latency histograms. Arrow keys move."},
        latencyAxis(buckets, bars, bottom),
        levels.map((level, index) => levelHistogram(level, index, bars)));
    const details = gridCursor(chart, {
        left, columns: buckets.length, width: step,
        tops: levels.map((_, row) => row * levelHeight), height: levelHeight,
    }, (row, column) => {
        const {name, counts, samples} = levels[row];
        return `${name}: ${counted(counts[column], "sample")} ` +
            `(${percent(counts[column], samples)}) took ${bucketText(buckets[column])} cycles`;
    });
    return html("div", {class: "histograms"}, details, scroller(chart),
        note("Each level is scaled to its own tallest bar. From 4 cycles on, each doubling " +
             "has four bars."));
}

// SPDX-License-Identifier: GPL-2.0
// The hot functions' source and instructions, and the way to them from a table or a flame graph.
/* global html, button, counted, grouped, percent, note, drawFold, scroller, drawViews */
/* exported hotCode, drawCode, codeOf, showCode, codeLink */

// The page's data fills this before any view is drawn.
const hotCode = {functions: []};

// The hot function with that name, if it can be no other. `binary` may be unknown.
function codeOf(name, binary) {
    return hotCode.functions.find(one => one.name === name && (binary === undefined
        ? !one.has_namesake : one.binary === binary && !one.has_namesake_in_binary));
}

// Opens the function at its hottest instruction.
function showCode(one) {
    one.fold.open = true;
    // The browser would send this later, and the listing is needed now.
    one.fold.dispatchEvent(new Event("toggle"));
    one.fold.firstChild.focus({preventScroll: true});
    one.fold.scrollIntoView();
    if (one.hottest)
        revealRow(one.hottest);
}

function codeLink(one, ...children) {
    const link = html("a", {class: "to-code", href: "#code", title: "Show its code"}, children);
    link.addEventListener("click", event => {
        event.preventDefault();
        showCode(one);
    });
    return link;
}

function revealRow(row) {
    const port = row.closest(".scroll");
    port.scrollTop += row.getBoundingClientRect().top - port.getBoundingClientRect().top -
        port.clientHeight / 2;
    port.querySelectorAll(".chosen").forEach(other => other.classList.remove("chosen"));
    row.classList.add("chosen");
}

function figureCells(row, events) {
    return events.map((event, index) => {
        const [samples, period] = row.hits ? row.hits[index] : [0, 0];
        const share = samples > 0 ? percent(period, event.period) : "";
        const cell = html("td", {class: "share"}, share);
        cell.style.setProperty("--share", share || "0%");
        return [cell, html("td", {class: "number"}, samples > 0 && grouped(samples))];
    });
}

function drawListing(one) {
    const extras = [["latency", "Latency", "number"], ["data", "Data", "key"]].filter(
        ([field]) => one.rows.some(row => field in row));
    const figureCount = 2 * one.events.length;
    const byOffset = new Map();
    const heat = row => row.hits.reduce(
        (sum, [, period], index) => sum + period / (one.events[index].period || 1), 0);
    let most = -1;

    const instructionCell = row => {
        if (!one.rows.some(other => "to" in row && other.at === row.to))
            return html("td", {}, row.text);
        const jump = button(parseInt(row.to, 16) > parseInt(row.at, 16) ? "↓" : "↑",
                            () => revealRow(byOffset.get(row.to)));
        jump.setAttribute("aria-label", `Go to ${row.to}`);
        return html("td", {}, row.text, jump);
    };
    const drawRow = row => {
        if (!("at" in row)) {
            return html("tr", {class: row.gap ? "gap" : "source"},
                html("td", {colspan: figureCount + 1}, row.line),
                html("td", {colspan: 1 + extras.length}, row.gap || row.source));
        }
        const element = html("tr", {class: "instruction"}, figureCells(row, one.events),
            html("td", {class: "offset"}, row.at), instructionCell(row),
            extras.map(([field, , type]) =>
                html("td", {class: type}, field in row && String(row[field]))));
        byOffset.set(row.at, element);
        if (row.hits && heat(row) > most)
            [most, one.hottest] = [heat(row), element];
        return element;
    };

    const heading = (text, type) => html("th", {scope: "col", class: type}, text);
    const listing = scroller(html("table", {"aria-label": `The code of ${one.name}`},
        html("thead", {}, html("tr", {},
            one.events.map(({name}) => [heading(one.events.length > 1 ? name : "Share", "share"),
                                        heading("Samples", "number")]),
            heading("Offset", "offset"), heading("Instruction", "key"),
            extras.map(([, text, type]) => heading(text, type)))),
        html("tbody", {}, one.rows.map(drawRow))));
    listing.querySelector(".scroll").setAttribute("tabindex", 0);
    return html("div", {class: "listing"},
        one.short.length > 0 && html("p", {class: "whole-name", tabindex: 0}, one.name),
        one.hottest && html("div", {class: "tools"},
                            button("Go to the hottest instruction", () => revealRow(one.hottest))),
        listing, one.notes.map(note));
}

function drawCode() {
    const {functions, measure, left_out: leftOut} = hotCode;
    const lines = new Set(functions.flatMap(
        one => one.rows.filter(row => row.source).map(row => row.line)));
    for (const one of functions) {
        const shares = one.events.map(event => percent(event.period, event.whole)).join(", ");
        one.fold = drawFold(
            [`${shares} `, html("b", {}, one.short[0] || one.name), ` in ${one.binary}`], false,
            () => one.missing ? drawViews([one.missing]) : drawListing(one));
    }
    return html("div", {class: "code"}, functions.map(one => one.fold),
        note(functions.length > 0
            ? `A share is of the function's ${measure}. Unless the event is precise, a sample ` +
              "falls a little after the instruction that caused it."
            : "No function that has a name is hot."),
        note(leftOut),
        lines.size > 0 && html("p", {class: "remark"},
            `This page holds ${counted(lines.size, "line")} of source code. ` +
            "--no-source leaves those out."));
}

// SPDX-License-Identifier: GPL-2.0
// Lays the page out from its data. This file is the last of the script.
/* global html, button, counted, note, drawFold, responsive */
/* global drawTable, drawFlame, drawHistograms, drawHeatMap, drawByteMap, drawCode, hotCode */

function advice({message, hint}) {
    return [html("span", {}, message), hint && html("span", {class: "hint"}, `hint: ${hint}`)];
}

function drawFacts({facts}) {
    return html("dl", {class: "facts"}, facts.map(
        ([label, text]) => html("div", {}, html("dt", {}, label), html("dd", {}, text))));
}

// Each event's views are drawn when they are first chosen, and then keep their state.
function drawEvents(view) {
    const panel = html("div");
    const drawn = [];
    const choose = chosen => {
        drawn[chosen] = drawn[chosen] || drawViews(view.events[chosen].views);
        panel.replaceChildren(drawn[chosen]);
        buttons.forEach((one, index) => one.setAttribute("aria-pressed", index === chosen));
    };
    const buttons = view.events.map(({name}, index) => button(name, () => choose(index)));
    choose(Math.max(0, view.events.findIndex(({name}) => name === view.first)));
    return html("div", {},
        buttons.length > 1 && html("div", {class: "events", role: "group", "aria-label": "Show"},
                                   buttons),
        panel, note(view.left_out));
}

const drawers = {
    note: view => note(view.text),
    remark: view => html("p", {class: "remark"}, view.text),
    missing: view => html("p", {class: "missing"}, advice(view)),
    facts: drawFacts,
    fold: view => drawFold(view.title, view.open, () => drawViews(view.views)),
    events: drawEvents,
    table: drawTable,
    flame: drawFlame,
    code: drawCode,
    histograms: view => responsive(isNarrow => drawHistograms(view, isNarrow)),
    heat_map: view => responsive(isNarrow => drawHeatMap(view, isNarrow)),
    byte_map: view => responsive(isNarrow => drawByteMap(view, isNarrow)),
};

function drawViews(views) {
    return html("div", {class: "views"}, views.map(view => drawers[view.kind](view)));
}

// Many would push the data off the first screen.
function drawWarnings(warnings) {
    const list = html("div", {class: "warnings", role: "region", "aria-label": "Warnings"},
        html("b", {}, counted(warnings.length, "warning")),
        html("ul", {}, warnings.map(warning => html("li", {}, advice(warning)))));
    if (warnings.length > 3)
        list.setAttribute("tabindex", 0);
    return list;
}

function drawPage(page) {
    document.title = page.title;
    Object.assign(hotCode, page.code);
    document.body.append(
        html("header", {},
            html("h1", {}, page.title),
            drawFacts(page.facts),
            page.warnings.length > 0 && drawWarnings(page.warnings),
            page.notes.map(text => html("p", {class: "remark"}, text))),
        html("nav", {}, page.sections.length > 1 && page.sections.map(
            ({id, title}) => html("a", {href: `#${id}`}, title))),
        html("main", {}, page.sections.map(({id, title, views}) =>
            html("section", {id}, html("h2", {}, title), drawViews(views)))));
}

drawPage(JSON.parse(document.getElementById("data").textContent));

// SPDX-License-Identifier: GPL-2.0
// A table that sorts and filters. A column's texts come in their true order, so a row's place among
// them is all that sorting needs.
/* global html, button, counted, grouped, note */
/* exported drawTable */

const firstRows = 16;
const moreRows = 200;

function tableCell(column, row) {
    const text = column.texts[column.places[row]];
    const cell = html("td", {class: column.type}, html("div", {}, text));
    if (column.type === "share")
        cell.style.setProperty("--share", `${Math.min(parseFloat(text) || 0, 100)}%`);
    return cell;
}

class TableView {
    constructor(view) {
        this.view = view;
        this.order = Array.from({length: view.rows}, (_, row) => row);
        this.limit = firstRows;

        this.headings = view.columns.map((column, index) =>
            html("th", {scope: "col", class: column.type},
                 button(column.heading, () => this.sortBy(index))));
        this.body = html("tbody");
        this.filter = html("input", {type: "search", placeholder: "Filter rows",
                                     "aria-label": `Filter the rows of ${view.name}`});
        this.filter.addEventListener("input", () => this.draw());
        this.status = html("span", {role: "status"});
        this.more = button("Show more", () => {
            this.limit += moreRows;
            this.draw();
        });

        const isLong = view.rows > firstRows;
        this.element = html("div", {class: "table"},
            view.caption.map(line => html("p", {class: "caption"}, line)),
            isLong && html("div", {class: "tools"}, this.filter, this.status),
            view.rows > 0 && html("div", {class: "scroll"},
                html("table", {"aria-label": view.name},
                     html("thead", {}, html("tr", {}, this.headings)), this.body)),
            isLong && html("div", {class: "tools"}, this.more),
            view.rows === 0 && note("There are no rows."),
            view.notes.map(note));
        this.draw();
    }

    // Figures start with the largest, and names from A. Ties keep the order that they had.
    sortBy(index) {
        const {type, places} = this.view.columns[index];
        const before = this.headings[index].getAttribute("aria-sort");
        const ascends = before ? before === "descending" : type === "key";
        this.headings.forEach(heading => heading.removeAttribute("aria-sort"));
        this.headings[index].setAttribute("aria-sort", ascends ? "ascending" : "descending");
        this.order.sort((a, b) => ascends ? places[a] - places[b] : places[b] - places[a]);
        this.draw();
    }

    matchingRows() {
        const wanted = this.filter.value.toLowerCase();
        if (!wanted)
            return this.order;
        const keys = this.view.columns.filter(column => column.type === "key");
        const matches = keys.map(key => key.texts.map(text => text.toLowerCase().includes(wanted)));
        return this.order.filter(row => keys.some((key, i) => matches[i][key.places[row]]));
    }

    draw() {
        const rows = this.matchingRows();
        const shown = rows.slice(0, this.limit);
        this.body.replaceChildren(...shown.map(row =>
            html("tr", {}, this.view.columns.map(column => tableCell(column, row)))));
        this.status.textContent = `${grouped(shown.length)} of ${counted(rows.length, "row")}` +
            (this.filter.value ? " that match" : "");
        this.more.hidden = shown.length === rows.length;
    }
}

function drawTable(view) {
    return new TableView(view).element;
}

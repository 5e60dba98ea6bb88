// SPDX-License-Identifier: GPL-2.0
// A table that sorts and filters. A column's texts come in their true order, so a row's place among
// them is all that sorting needs.
/* global html, button, counted, grouped, note, searchedText, scroller, codeOf, codeLink */
/* exported drawTable */

const firstRows = 16;
const moreRows = 200;
// A longer text wraps before its table has to be scrolled. The style sheet has the same width.
const longestUnwrapped = 50;
const mostFurtherTexts = 3;
// By the place in a column of trends.
const trendClasses = ["better", "", "worse"];

// A shortened name opens to the whole one, which the browser's own search finds too.
function cellContent(text, [short] = []) {
    return short === undefined ? text : html("details", {class: "long-name"},
        html("summary", {title: "Show the whole name"}, short), html("span", {}, text));
}

function tableCell(column, row) {
    const place = column.places[row];
    const text = column.texts[place];
    const cell = html("td", {class: column.type, "data-heading": column.heading},
                      html("div", {}, cellContent(text, column.short && column.short[place])));
    cell.classList.toggle("blank", text === "");
    cell.classList.toggle("wraps", text.length > longestUnwrapped);
    if (column.type === "share")
        cell.style.setProperty("--share", `${Math.min(parseFloat(text) || 0, 100)}%`);
    return cell;
}

class TableView {
    constructor(view) {
        this.view = view;
        this.order = Array.from({length: view.rows}, (_, row) => row);
        this.limit = firstRows;
        // A narrow window shows each row under its name, or with no names under its last key.
        const keys = view.columns.filter(column => column.type === "key");
        this.titleColumn = keys.find(column => column.short) || keys[keys.length - 1];
        this.trends = view.columns.find(column => column.type === "trend");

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

        const isLong = view.rows > firstRows || Boolean(view.further);
        this.element = html("div", {class: "table"},
            view.caption.map(line => html("p", {class: "caption"}, line)),
            isLong && html("div", {class: "tools"}, this.filter, this.status),
            view.rows > 0 && scroller(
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

    matchingRows(wanted) {
        if (!wanted)
            return this.order;
        const keys = this.view.columns.filter(column => column.type === "key");
        const matches = keys.map(key => key.texts.map(text => text.toLowerCase().includes(wanted)));
        return this.order.filter(row => keys.some((key, i) => matches[i][key.places[row]]));
    }

    // The page has the texts that only the rows beyond its limit have, as far as those fit.
    furtherMatches(wanted, matchCount) {
        const {rows, texts, has_all: hasAll} = this.view.further;
        const others = `the ${counted(rows, "row")} that the page leaves out`;
        const found = texts.filter(text => text.toLowerCase().includes(wanted));
        if (found.length === 0) {
            return matchCount === 0 && hasAll ? `Nothing matches in ${others} either.`
                                              : `There may be matches in ${others}.`;
        }
        const more = found.length - mostFurtherTexts;
        const list = found.slice(0, mostFurtherTexts).map(
            text => text.length > 80 ? `${text.slice(0, 30)}…${text.slice(-49)}` : text);
        return `There are matches in ${others}: ${list.join("; ")}` +
            (more > 0 ? `; and ${hasAll ? "" : "at least "}${grouped(more)} more.` : ".");
    }

    statusText(wanted, shownCount, matchCount) {
        const count = `${grouped(shownCount)} of ${counted(matchCount, "row")}`;
        if (!wanted || !this.view.further)
            return count + (wanted ? " that match" : "");
        const own = matchCount > 0 ? `${count} that match on this page.`
                                   : "No row on this page matches.";
        return `${own} ${this.furtherMatches(wanted, matchCount)}`;
    }

    // A function's cell is its mode, as in "[k] ", and its name.
    linkToCode(row, cells) {
        const [symbols, binaries] = ["Symbol", "Shared Object"].map(
            heading => this.view.columns.find(column => column.heading === heading));
        const textIn = column => column && column.texts[column.places[row]];
        const code = symbols && codeOf(textIn(symbols).replace(/^\[.\] /, ""), textIn(binaries));
        if (!code)
            return;
        const holder = cells[this.view.columns.indexOf(symbols)].firstChild;
        // A click on a shortened name opens that, so its link stands beneath it.
        holder.append(holder.childElementCount > 0 ? codeLink(code)
                                                   : codeLink(code, holder.firstChild));
    }

    drawRow(row) {
        const {columns} = this.view;
        const cells = columns.map(column => tableCell(column, row));
        this.linkToCode(row, cells);
        if (this.titleColumn)
            cells[columns.indexOf(this.titleColumn)].classList.add("title");
        return html("tr", this.trends ? {class: trendClasses[this.trends.places[row]]} : {}, cells);
    }

    draw() {
        const wanted = searchedText(this.filter);
        const rows = this.matchingRows(wanted);
        const shown = rows.slice(0, this.limit);
        this.body.replaceChildren(...shown.map(row => this.drawRow(row)));
        this.status.textContent = this.statusText(wanted, shown.length, rows.length);
        this.more.hidden = shown.length === rows.length;
    }
}

function drawTable(view) {
    return new TableView(view).element;
}

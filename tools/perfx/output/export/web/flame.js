// SPDX-License-Identifier: GPL-2.0
// A flame graph with its root on top, which zooms and searches.
/* global html, button, counted, grouped, percent, note, legend, readout, onKeys, inChunks */
/* global searchedText, searchFlame, codeOf, showCode */
/* exported drawFlame */

const frameHeight = 19;
// As a share of the width. What is narrower appears on zooming in.
const narrowestFrame = 0.002;
// In pixels, for the frames' font.
const letterWidth = 6.7;
const fewestLetters = 3;
// The line above the graph has room for such a name on any screen.
const longestPlainName = 24;

// `forms` has the name from its whole to its shortest form.
function flameLabel([name, binary, kind, ...shorter]) {
    return {name, binary, kind, forms: [name, ...shorter]};
}

// The style sheet cuts the end off a name that fits in no form.
function nameWithin({forms}, width) {
    const letters = (width - 5) / letterWidth;
    return letters < fewestLetters ? ""
        : forms.find(form => form.length <= letters) || forms[forms.length - 1].replace(/^…/, "");
}

// Returns all frames, each before its children. A frame covers `period` from `start` on.
function flameFrames(view, labels) {
    const root = {label: flameLabel(["all", "", "root"]), depth: 0, start: 0,
                  samples: view.samples, period: view.period, children: []};
    const frames = [root];
    const path = [root];
    for (const [depth, label, samples, period] of inChunks(view.frames, 4)) {
        const parent = path[depth - 1];
        const previous = parent.children[parent.children.length - 1];
        const start = previous ? previous.start + previous.period : parent.start;
        path[depth] = {label: labels[label], depth, start, samples, period, parent, children: []};
        parent.children.push(path[depth]);
        frames.push(path[depth]);
    }
    return frames;
}

// Neighbours mostly differ, and a function has the same shade wherever it is.
function shadeOf(name) {
    let hash = 0;
    for (let i = 0; i < name.length; i++)
        hash = (hash * 31 + name.charCodeAt(i)) % 1009;
    return hash / 1009;
}

class FlameView {
    constructor(view) {
        this.view = view;
        this.labels = view.labels.map(flameLabel);
        this.frames = flameFrames(view, this.labels);
        this.root = this.frames[0];
        this.frameOf = new WeakMap();

        this.search = html("input", {type: "search", placeholder: "Search functions",
                                     "aria-label": "Search the flame graph"});
        this.search.addEventListener("input", () => this.draw());
        this.found = html("span", {class: "found", role: "status"});
        this.reset = button("Reset zoom", () => {
            this.zoom(this.root);
            this.graph.focus({preventScroll: true});
        });
        this.toCode = button("Show code", () => showCode(this.code));
        this.details = readout("");
        this.wholeName = html("p", {class: "whole-name"});
        this.graph = html("div", {class: "frames", tabindex: 0, role: "application",
                                  "aria-label": "Flame graph. Arrow keys move, and Enter zooms."});
        // The graph is not laid out yet, and will be as wide as the page's text.
        this.width = document.body.clientWidth - 2 * parseFloat(
            getComputedStyle(document.body).paddingLeft);
        this.listen();

        this.element = html("div", {class: "flame"},
            html("div", {class: "tools"}, this.search, this.reset, this.toCode, this.found),
            this.details,
            html("div", {class: "scroll"}, this.graph),
            this.wholeName,
            legend("", [["user", "user"], ["kernel", "kernel"], ["unresolved", "no symbol"],
                        ["rest", "too narrow to draw"], ["match", "matches the search"]]),
            note(`Width is the share of the ${view.measure}, and ` +
                 `${view.callers_first ? "callers" : "callees"} are on top. ` +
                 "Click or press Enter to zoom, arrow keys to move, Escape to see all. " +
                 "A hot function can then show its code."),
            view.period < view.whole &&
                note(`The filters pick ${percent(view.period, view.whole)} of the ` +
                     `${view.measure}. Percentages are of all of it, as in the table.`),
            note(view.left_out));
        this.zoom(this.root);
    }

    listen() {
        const onFrame = (type, act) => this.graph.addEventListener(type, event => {
            if (this.frameOf.has(event.target))
                act(this.frameOf.get(event.target));
        });
        onFrame("click", frame => this.zoom(frame));
        onFrame("mouseover", frame => this.describe(frame));
        this.graph.addEventListener("mouseleave", () => this.describe(this.cursor));
        new ResizeObserver(() => {
            const width = this.graph.clientWidth;
            if (width > 0 && width !== this.width) {
                this.width = width;
                this.boxes.forEach((box, frame) => this.name(box, frame));
            }
        }).observe(this.graph);
        const sibling = step => {
            const siblings = this.cursor.parent ? this.cursor.parent.children : [];
            return siblings[siblings.indexOf(this.cursor) + step];
        };
        onKeys(this.graph, {
            ArrowUp: () => this.moveTo(this.cursor.parent),
            ArrowDown: () => this.moveTo(this.cursor.children[0]),
            ArrowLeft: () => this.moveTo(sibling(-1)),
            ArrowRight: () => this.moveTo(sibling(1)),
            Enter: () => this.zoom(this.cursor),
            Escape: () => this.zoom(this.root),
        });
    }

    zoom(frame) {
        this.top = frame;
        this.cursor = frame.narrow ? frame.narrow[0] : frame;
        this.reset.disabled = frame === this.root;
        this.draw();
    }

    // The keyboard reaches every frame, by zooming to one that is not drawn.
    moveTo(frame) {
        if (!frame)
            return;
        if (this.boxes.has(frame))
            this.select(frame);
        else
            this.zoom(frame);
        this.boxes.get(frame).scrollIntoView({block: "nearest"});
    }

    select(frame) {
        this.boxes.get(this.cursor).classList.remove("cursor");
        this.cursor = frame;
        this.boxes.get(frame).classList.add("cursor");
        this.describe(frame);
        this.code = codeOf(frame.label.name, frame.label.binary);
        this.toCode.disabled = !this.code;
    }

    describe({label, samples, period}) {
        const isPlain = label.name.length <= longestPlainName;
        const name = isPlain ? label.name : nameWithin(label, this.width / 2);
        this.details.replaceChildren(
            `${percent(period, this.view.whole)}, ${counted(samples, "sample")}, ` +
            `${this.view.measure} ${grouped(period)}: `, html("b", {}, name),
            label.binary && ` in ${label.binary}`);
        // If it shrank at the end of the page, the graph would move from under the pointer.
        this.wholeName.style.minHeight = `${this.wholeName.offsetHeight}px`;
        this.wholeName.textContent = isPlain ? "" : label.name;
    }

    // An empty space would pass for the parent's own time, so narrow siblings become one frame,
    // which has them in `narrow` for zooming in. The widest come first.
    toDraw(children) {
        const least = this.top.period * narrowestFrame;
        const [kept] = this.top.narrow || [];
        const first = children.findIndex(child => child.period <= least && child !== kept);
        if (first < 0)
            return [...children];
        const narrow = children.slice(first);
        const sum = field => narrow.reduce((total, child) => total + child[field], 0);
        const rest = {...narrow[0], label: flameLabel(["narrower frames", "", "rest"]),
                      samples: sum("samples"), period: sum("period"), children: [], narrow,
                      matches: narrow.some(child => child.holdsMatch)};
        return [...children.slice(0, first), ...rest.period > least / 2 ? [rest] : []];
    }

    shareOfWidth(frame) {
        const isWhole = frame.depth < this.top.depth || frame === this.top;
        return isWhole ? 1 : frame.period / this.top.period;
    }

    name(box, frame) {
        if (frame.label.kind !== "rest")
            box.textContent = nameWithin(frame.label, this.shareOfWidth(frame) * this.width);
    }

    box(frame) {
        const {name, kind} = frame.label;
        const share = this.shareOfWidth(frame);
        const box = html("div", {class: `frame ${kind}`, title: name});
        this.name(box, frame);
        box.classList.toggle("above", frame.depth < this.top.depth);
        box.classList.toggle("match", frame.matches);
        if (share < 1)
            box.style.left = `${100 * (frame.start - this.top.start) / this.top.period}%`;
        box.style.width = `${100 * share}%`;
        box.style.top = `${frame.depth * frameHeight}px`;
        box.style.setProperty("--shade", shadeOf(name));
        this.frameOf.set(box, frame);
        return box;
    }

    draw() {
        const wanted = searchedText(this.search);
        const {period, isExact} = searchFlame(this.view, this.labels, this.frames, wanted);
        const matched = (isExact ? "" : "At least ") + percent(period, this.view.whole);
        this.found.textContent =
            wanted && `${matched} of the ${this.view.measure} is in stacks that match`;

        const shown = [];
        for (let frame = this.top.parent; frame; frame = frame.parent)
            shown.push(frame);
        const left = this.top.narrow ? this.toDraw(this.top.narrow) : [this.top];
        while (left.length > 0) {
            const frame = left.pop();
            shown.push(frame);
            left.push(...this.toDraw(frame.children));
        }
        this.boxes = new Map(shown.map(frame => [frame, this.box(frame)]));
        this.graph.replaceChildren(...this.boxes.values());
        const depth = shown.reduce((most, frame) => Math.max(most, frame.depth), 0);
        this.graph.style.height = `${(depth + 1) * frameHeight}px`;
        this.select(this.cursor);
    }
}

function drawFlame(view) {
    return new FlameView(view).element;
}

// SPDX-License-Identifier: GPL-2.0
// What all the views build with. The files are joined into one script, and this one is first.
/* exported html, svg, button, grouped, counted, percent, note, legend, readout, onKeys, inChunks */
/* exported searchedText, drawFold */
"use strict";

// A child that is a string becomes a text node, so no name is ever read as markup.
function filled(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, value);
    for (const child of children.flat(2)) {
        if (child)
            element.append(child);
    }
    return element;
}

function html(tag, attributes = {}, ...children) {
    return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return filled(element, attributes, children);
}

function button(text, onClick) {
    const element = html("button", {type: "button"}, text);
    element.addEventListener("click", onClick);
    return element;
}

const numberFormat = new Intl.NumberFormat("en-US");

function grouped(number) {
    return numberFormat.format(number);
}

function counted(number, noun) {
    return `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function percent(part, whole) {
    return `${(whole > 0 ? 100 * part / whole : 0).toFixed(2)}%`;
}

function note(text) {
    return text && html("p", {class: "note"}, text);
}

// Each entry is the class of a swatch, and its meaning.
function legend(title, entries) {
    return html("div", {class: "legend"}, title && html("span", {}, title),
        entries.map(([kind, text]) =>
            html("span", {class: "entry"}, html("i", {class: `swatch ${kind}`}), text)));
}

// The line that says what the pointer or the keyboard is on.
function readout(text) {
    return html("p", {class: "readout", role: "status"}, text);
}

// `actions` has a function for each key's name. Other keys keep their meaning.
function onKeys(element, actions) {
    element.addEventListener("keydown", event => {
        const action = actions[event.key];
        if (!action || event.altKey || event.ctrlKey || event.metaKey)
            return;
        event.preventDefault();
        action();
    });
}

// What a search box asks for. A pasted name often brings a space along.
function searchedText(input) {
    return input.value.trim().toLowerCase();
}

// `draw()` makes its content when it is first opened.
function drawFold(title, isOpen, draw) {
    const fold = html("details", {class: "fold"}, html("summary", {}, title));
    const fill = () => {
        if (fold.open && fold.childElementCount === 1)
            fold.append(draw());
    };
    fold.addEventListener("toggle", fill);
    fold.open = isOpen;
    fill();
    return fold;
}

// Long lists come flat, which makes the page smaller.
function inChunks(list, size) {
    const chunks = [];
    for (let at = 0; at < list.length; at += size)
        chunks.push(list.slice(at, at + size));
    return chunks;
}

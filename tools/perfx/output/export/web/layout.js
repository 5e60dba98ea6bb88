// SPDX-License-Identifier: GPL-2.0
// Fits the views to the window, down to a phone's.
/* global html */
/* exported responsive, scroller */

// The style sheet has the same limit.
const narrowWindow = matchMedia("(max-width: 700px)");

// Shows `draw(isNarrow)`, and draws again when the window crosses the limit.
function responsive(draw) {
    const holder = html("div", {}, draw(narrowWindow.matches));
    narrowWindow.addEventListener("change", () =>
        holder.replaceChildren(draw(narrowWindow.matches)));
    return holder;
}

// Many browsers draw no scroll bar, so a sentence says when a part is out of sight.
function scroller(content) {
    const port = html("div", {class: "scroll"}, content);
    const sign = html("p", {class: "note scroll-sign", hidden: ""},
                      "Scroll sideways for the rest →");
    const observer = new ResizeObserver(() => {
        sign.hidden = port.scrollWidth <= port.clientWidth + 1;
    });
    observer.observe(port);
    observer.observe(content);
    return html("div", {class: "scroller"}, sign, port);
}

// SPDX-License-Identifier: GPL-2.0
// Finds the share of a flame graph's stacks that have a function with some text in its whole name.
/* exported searchFlame */

// Sets `matches` in each label, and `matches` and `holdsMatch` in each frame. A thread's name is no
// function, and neither is what stands for frames that were left out.
function markMatches(labels, frames, wanted) {
    for (const label of labels) {
        label.matches = wanted !== "" && label.kind !== "root" && label.kind !== "rest" &&
            label.name.toLowerCase().includes(wanted);
    }
    for (const frame of frames)
        frame.matches = frame.holdsMatch = Boolean(frame.label.matches);
    for (const frame of frames.slice(1).reverse())
        frame.parent.holdsMatch = frame.parent.holdsMatch || frame.holdsMatch;
}

// A stack with several matching frames counts once.
function periodOfMatches(frames) {
    let period = 0;
    let end = 0;
    for (const frame of frames) {
        if (frame.matches && frame.start >= end) {
            period += frame.period;
            end = frame.start + frame.period;
        }
    }
    return period;
}

// A graph that lacks frames comes with each stack's set of functions. If those were too many, it
// has each function's own total, and the result is only a lower bound.
function searchFlame(view, labels, frames, wanted) {
    markMatches(labels, frames, wanted);
    if (view.sets) {
        const matches = set => set.some((label, at) => at > 0 && labels[label].matches);
        return {period: view.sets.filter(matches).reduce((sum, [own]) => sum + own, 0),
                isExact: true};
    }
    const totals = (view.label_periods || []).filter((_, label) => labels[label].matches);
    return {period: totals.reduce((a, b) => Math.max(a, b), periodOfMatches(frames)),
            isExact: !view.label_periods};
}

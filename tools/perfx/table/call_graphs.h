// SPDX-License-Identifier: GPL-2.0
// The call chains that a table's rows can carry, and their merging into a tree.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace perfx {

struct CallGraphStyle {
    enum class Form { graph, flat, fractal, folded };
    enum class Measure { percent, period, count };

    Form form = Form::graph;
    Measure measure = Measure::percent;
    double least_percent = 0.5;
    // 0 for all.
    size_t most_branches = 0;
    bool callers_first = true;
    bool with_source_lines = false;
    // The row starts with its symbol, so a trunk leaves out its first frame.
    bool row_names_first_frame = false;
};

// One call chain and its sums. Each frame is an index into CallGraphs::labels.
struct Chain {
    std::span<const uint32_t> frames;
    uint64_t samples;
    uint64_t period;
};

// A sample counts toward the row of each of its callers, so a row has only references to chains.
struct CallGraphs {
    // A row gets a chain from this frame on.
    struct Credit {
        uint32_t chain;
        uint32_t first_frame;
    };
    // The chains that one thread has gathered.
    struct Part {
        // The storage that the chains point into.
        std::vector<uint32_t> frames;
        std::vector<Chain> chains;
        // In order of their graphs. Those of graph N are from starts[N] up to starts[N + 1].
        std::vector<Credit> credits;
        std::vector<uint32_t> starts;
    };
    static constexpr uint32_t no_graph = UINT32_MAX;

    std::vector<Chain> of_row(size_t row) const;

    CallGraphStyle style;
    std::shared_ptr<const std::vector<std::string>> labels;
    // A row that is too small for any branch to be shown has no_graph.
    std::vector<uint32_t> graph_of_row;
    std::vector<Part> parts;
};

struct CallNode {
    // A run with no branch in it, and the sums of all the chains through it.
    Chain run;
    // Of those that go on beyond it, whether or not a child shows them.
    uint64_t deeper_samples = 0;
    uint64_t deeper_period = 0;
    // The largest first, without those under the style's limit.
    std::vector<CallNode> children;
};

// The root has no frames. `whole` is the period that counts as 100%.
CallNode call_tree(std::vector<Chain> chains, const CallGraphStyle& style, uint64_t whole);

// Each distinct chain that reaches the style's limit, the largest first.
std::vector<Chain> distinct_chains(std::vector<Chain> chains, const CallGraphStyle& style,
                                   uint64_t whole);

// The least period that a style shows, out of `whole`.
uint64_t least_period(const CallGraphStyle& style, uint64_t whole);

}  // namespace perfx

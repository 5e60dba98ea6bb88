// SPDX-License-Identifier: GPL-2.0
#include "output/views/irq_table.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text_width.h"
#include "model/irq_sources.h"
#include "screen/screen_view.h"

namespace perfx {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// 256 CPUs on four nodes. IRQ n is served by CPU n % 256, a hundred times for n nanoseconds.
class LargeMachine : public testing::Test {
protected:
    static constexpr int cpus = 256, irqs = 4000;

    void add(int source, int cpu, const std::string& name, uint64_t each, uint64_t claimed = 100) {
        HandlerCount& count = counts.emplace_back(HandlerCount{.cpu = cpu,
                                                               .source = source,
                                                               .name = name,
                                                               .calls = 100,
                                                               .answered = 100,
                                                               .claimed = claimed,
                                                               .value = 100 * each});
        for (int i = 0; i < 100; i++)
            count.histogram.add(each);
    }

    void SetUp() override {
        interval.cpu_count = cpus;
        interval.method = "kernel";
        interval.events.resize(1);
        interval.affinity = [](int irq) { return std::to_string(irq % cpus); };
        for (int cpu = 0; cpu < cpus; cpu++) {
            interval.nodes[cpu] = cpu / 64;
            add(source_of(SourceKind::softirq, 3), cpu, "", 100);
        }
        for (int irq = 1; irq <= irqs; irq++) {
            add(irq, irq % cpus, fmt::format("mlx5_comp{}@pci:0000:41:00.0", irq),
                static_cast<uint64_t>(irq));
            devices[irq] = {"0000:41:00.0", irq % cpus / 64};
        }
    }

    void show() {
        interval.rows = make_handler_rows(counts, interval.events);
        interval.diagnoses = diagnose_handlers(interval.rows, devices, interval.nodes);
        view.show(irq_table(interval));
    }

    std::string screen(size_t width, size_t height = 24) {
        std::string text;
        const std::vector<ScreenLine> lines = view.draw(width, height);
        EXPECT_EQ(lines.size(), height);
        for (const ScreenLine& line : lines) {
            EXPECT_LE(width_of(line.text), width);
            text += line.text + "\n";
        }
        return text;
    }

    void type(std::string_view keys) {
        for (const char key : keys)
            view.press(key);
    }

    std::vector<HandlerCount> counts;
    std::map<int, IrqDevice> devices;
    IrqInterval interval;
    ScreenView view{{}};
};

TEST_F(LargeMachine, TheDearestSourcesComeFirstAtAnyWidth) {
    show();
    for (const size_t width : {80, 160}) {
        const std::string text = screen(width);
        EXPECT_THAT(text, HasSubstr("4001 sources on 256 CPUs"));
        EXPECT_THAT(text, ContainsRegex("MAX[^\n]*\nNET_RX +softirq +- +25.6k +0.26% +100ns"));
        EXPECT_THAT(text, ContainsRegex("\nmlx5_comp4000[^ ]* +irq +4000 +100 +0.04% +4.00us"));
        EXPECT_THAT(text, HasSubstr("of 4001"));
    }
    for (size_t size = 0; size < 30; size++)
        screen(size * 3, size % 7);
}

TEST_F(LargeMachine, TheLastRowCanBeReached) {
    show();
    screen(80);
    view.press(ScreenView::end);
    EXPECT_THAT(screen(80), ContainsRegex("mlx5_comp1@[^\n]*\n[^\n]*4001 of 4001"));
}

TEST_F(LargeMachine, AnOpenedRowHasItsCpusAffinityNodeAndHistogram) {
    show();
    type("/comp3000@\n\n");
    const std::string text = screen(80);
    EXPECT_THAT(text, HasSubstr("Affinity: 184\nDevice: 0000:41:00.0, on node 2"));
    EXPECT_THAT(text, ContainsRegex("2.05us - 4.09us +100 #"));
    EXPECT_THAT(text, ContainsRegex("184 +2 +100 +300us"));

    type("x/net_rx\n\n");
    screen(80);
    view.press(ScreenView::end);
    EXPECT_THAT(screen(80), ContainsRegex("255 +3 +100 +10.0us"));
}

TEST_F(LargeMachine, TroubleIsPointedOutOnce) {
    show();
    EXPECT_THAT(screen(160), Not(HasSubstr("REMARKS")));

    for (int irq = 1; irq <= 50; irq++)
        devices[irq].node = 3;
    // A handler that claims nothing is usual on a shared line. One that nobody claims is not.
    add(7, 7, "bystander", 5, 0);
    add(5000, 0, "stuck", 1000000, 3);
    show();
    const std::string text = screen(160);
    EXPECT_THAT(text, HasSubstr("Most calls go unclaimed: IRQ 5000 (stuck)."));
    EXPECT_THAT(text, ContainsRegex("away from the device's node: IRQ 1 .* and 47 more."));
    EXPECT_THAT(screen(80), ContainsRegex("stuck[^\n]* unclaimed\n"));
}

}  // namespace
}  // namespace perfx

// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/kernel_places.h"

#include "analysis/session/selection.h"

namespace perfx {
namespace {

// Old recordings map the kernel up to the end of memory. An offset to something at a fixed address
// would give the load address away, so nothing beyond this counts as the image.
constexpr uint64_t largest_kernel_image = uint64_t{256} << 20;
// Nothing above the vsyscall page moves, and small negative numbers are there too.
constexpr uint64_t first_fixed_address = 0xffffffffff600000;
// A smaller number is too likely to be a size or an offset.
constexpr uint64_t least_kernel_address = uint64_t{1} << 31;

class PhysicalImageWorker {
public:
    static constexpr Feed feed = Feed::accesses;

    explicit PhysicalImageWorker(const Session& session) : places_(session) {}

    void take(const Sample& sample) {
        if (const auto offset = places_.offset_in_image(sample.addr);
            offset && is_resolved(sample.phys_addr))
            image.add(sample.phys_addr, *offset);
    }

    PhysicalImage image;

private:
    KernelPlaces places_;
};

}  // namespace

KernelPlaces::KernelPlaces(const Session& session)
    : session_(session),
      is_alone_in_its_area_(session.recording().features.architecture == "x86_64") {
    const Mapping& kernel = session.history().kernel_mapping();
    const uint64_t anchor = kernel.binary->spec ? kernel.binary->spec->anchor_address : 0;
    // Old recordings have the true address only in the anchor.
    origin_ = anchor == 0 || anchor - kernel.start < largest_kernel_image ? kernel.start : anchor;
}

bool KernelPlaces::is_randomized(uint64_t address) const {
    // On arm64 the top byte can be a tag, and user pointers have a zero after it.
    if (address >> 56 == 0xff || (address >> 48 & 0xf0ff) == 0xf0ff)
        return address < first_fixed_address;
    // A 32-bit kernel moves only its image and its modules.
    return address >= least_kernel_address &&
           (offset_in_image(address) || module_at(address) != nullptr);
}

std::optional<uint64_t> KernelPlaces::offset_in_image(uint64_t address) const {
    if (origin_ == 0 || address - origin_ >= largest_kernel_image)
        return std::nullopt;
    const History& history = session_.history();
    if (module_at(address) != nullptr ||
        history.kernel_layout().kind_at(address) == DataKind::module)
        return std::nullopt;
    // The mapping mostly has only the text. On arm64, vmalloc's memory can follow the variables.
    const Mapping& kernel = history.kernel_mapping();
    if (address < kernel.end || is_alone_in_its_area_ ||
        session_.symbol_at(*kernel.binary, address) != nullptr)
        return address - origin_;
    return std::nullopt;
}

const Mapping* KernelPlaces::module_at(uint64_t address) const {
    const Mapping* module = session_.history().kernel_extras().find(address, end_of_time).mapping;
    // A recorder that may not see the kernel's addresses writes zeros.
    return module != nullptr && module->start != 0 ? module : nullptr;
}

Pending<PhysicalImage> PhysicalImage::find(Pass& pass) {
    const Session& session = pass.session();
    if (!records_field(session.recording(), PERF_SAMPLE_PHYS_ADDR))
        return [] { return PhysicalImage(); };
    return [workers = pass.add<PhysicalImageWorker>(
                [&] { return std::make_unique<PhysicalImageWorker>(session); })] {
        PhysicalImage all;
        for (const auto& worker : workers()) {
            for (const auto& [block, origin] : worker->image.origins_)
                all.add_block(block, origin);
        }
        return all;
    };
}

void PhysicalImage::add(uint64_t physical_address, uint64_t offset_in_image) {
    add_block(physical_address >> block_shift, physical_address - offset_in_image);
}

// Where samples disagree, the result must not depend on which came first.
void PhysicalImage::add_block(uint64_t block, uint64_t origin) {
    uint64_t& known = origins_.try_emplace(block, origin).first->second;
    known = std::min(known, origin);
}

std::optional<uint64_t> PhysicalImage::offset_of(uint64_t physical_address) const {
    const auto found = origins_.find(physical_address >> block_shift);
    if (found == origins_.end())
        return std::nullopt;
    // A page can start before the text does.
    const uint64_t offset = physical_address - found->second;
    return offset < 2 * largest_kernel_image ? offset : 0;
}

}  // namespace perfx

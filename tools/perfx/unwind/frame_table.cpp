// SPDX-License-Identifier: GPL-2.0
#include "unwind/frame_table.h"

#include "isa/frames.h"
#include "unwind/code_rules.h"

namespace perfx {
namespace {

std::atomic<uint64_t> tables_made = 0;

uint16_t saved_bytes_of(const FrameRule& rule) {
    const auto is_in_frame = [](const Recovery& recovery) {
        return recovery.how == Recovery::How::at_offset && recovery.number <= -8 &&
               recovery.number >= -UINT16_MAX;
    };
    if (rule.is_signal || rule.cfa.how != Recovery::How::from_register ||
        !is_in_frame(rule.return_address) || !std::ranges::all_of(rule.restored, is_in_frame))
        return 0;
    int32_t lowest = rule.return_address.number;
    for (const Recovery& recovery : rule.restored)
        lowest = std::min(lowest, recovery.number);
    return static_cast<uint16_t>(-lowest);
}

}  // namespace

std::shared_ptr<const FrameTable> FrameTable::of(ElfPointer file,
                                                 std::function<ElfPointer()> find_debug_file) {
    const auto architecture = file ? architecture_of_elf(file->header().e_machine) : std::nullopt;
    if (!architecture || file->header().e_ident[EI_CLASS] != ELFCLASS64 ||
        file->header().e_ident[EI_DATA] != ELFDATA2LSB)
        return nullptr;
    return std::make_shared<FrameTable>(std::move(file), *architecture, std::move(find_debug_file));
}

FrameTable::FrameTable(ElfPointer file, Architecture architecture,
                       std::function<ElfPointer()> find_debug_file)
    : file_(std::move(file)),
      architecture_(architecture),
      identity_(++tables_made),
      layout_(Layout::of_mapped_file(*file_)),
      is_go_(file_->section(".go.buildinfo") != nullptr),
      find_debug_file_(std::move(find_debug_file)) {}

const FrameSection* FrameTable::eh_frame() const {
    std::call_once(has_eh_frame_,
                   [&] { eh_frame_ = FrameSection::eh_frame_of(file_, architecture_); });
    return eh_frame_.get();
}

Bytes FrameTable::function_at(uint64_t offset) const {
    const std::optional<uint64_t> address = layout_.address_of(offset);
    const auto bounds =
        address && eh_frame() != nullptr ? eh_frame()->bounds_at(*address) : std::nullopt;
    if (!address || !bounds || offset >= image().size() || *address - bounds->first > offset)
        return {};
    const Bytes rest = image().subspan(offset - (*address - bounds->first));
    return rest.first(std::min<uint64_t>(rest.size(), bounds->second - bounds->first));
}

FrameSection::Found FrameTable::from_sections(uint64_t offset) const {
    const std::optional<uint64_t> address = layout_.address_of(offset);
    if (!address)
        return {};
    if (const auto found =
            eh_frame() != nullptr ? eh_frame()->find(*address) : FrameSection::Found();
        found.rule != nullptr || is_go_)
        return found;

    std::call_once(has_debug_frames_, [&] {
        for (const ElfPointer& file :
             {file_, find_debug_file_(), ElfPointer(file_->mini_debug_info())}) {
            if (file)
                debug_frames_.push_back(FrameSection::debug_frame_of(file, architecture_));
        }
        std::erase(debug_frames_, nullptr);
    });
    for (const auto& section : debug_frames_) {
        if (const FrameSection::Found found = section->find(*address); found.rule != nullptr)
            return found;
    }
    return {};
}

// `listed` is what the sections say, or null.
const FrameRule* FrameTable::from_code(uint64_t offset, bool is_return,
                                       const FrameRule* listed) const {
    std::unique_lock lock(from_code_mutex_);
    auto known = from_code_.find({offset, is_return});
    if (known == from_code_.end()) {
        lock.unlock();
        auto rule = listed != nullptr ? arm64_edge_rule(file_->image(), offset, *listed)
                    : is_return       ? std::nullopt
                                      : plt_rule(*file_, architecture_, offset);
        if (!rule && listed == nullptr)
            rule = followed_rule(file_->image(), architecture_, offset, is_return);
        lock.lock();
        known = from_code_.try_emplace({offset, is_return}, std::move(rule)).first;
    }
    const std::optional<FrameRule>& rule = known->second;
    return rule ? &*rule : listed;
}

FrameFacts FrameTable::at(uint64_t offset, bool is_return) const {
    const Bytes image = file_->image();
    if (offset > image.size())
        return {};
    const auto read = [&](uint64_t at) { return at < image.size() ? image.subspan(at) : Bytes(); };
    if (isa::is_signal_return(architecture_, read, offset)) {
        static const FrameRule of_x86 = signal_frame_rule(Architecture::x86_64),
                               of_arm = signal_frame_rule(Architecture::arm64);
        return {architecture_ == Architecture::x86_64 ? &of_x86 : &of_arm, true, true};
    }

    const FrameSection::Found found = from_sections(offset - (is_return ? 1 : 0));
    FrameFacts facts = {found.rule, found.rule != nullptr};
    if (is_return) {
        facts.follows_call = isa::ends_with_call(
            architecture_, image.first(offset).last(std::min(offset, isa::longest_instruction)));
        facts.ends_function = facts.is_certain && layout_.address_of(offset - 1) == found.end - 1;
    }
    if (is_return && !facts.follows_call) {
        static const FrameRule outermost;
        const FrameSection::Found here = from_sections(offset);
        if (here.rule != nullptr && here.end != found.end)
            return {.rule = &outermost, .is_certain = true, .is_made_up = true};
    }
    if (found.rule == nullptr) {
        facts.is_go = is_go_;
        constexpr uint64_t longest_entry = 128;
        const auto entry = layout_.symbol_address_of(file_->header().e_entry);
        facts.rule = is_go_ && is_return ? nullptr : from_code(offset, is_return, nullptr);
        facts.is_near_entry =
            file_->header().e_entry != 0 && entry && offset - *entry < longest_entry;
    } else if (!is_return && architecture_ == Architecture::arm64 &&
               found.rule->return_address.how != Recovery::How::undefined) {
        facts.rule = from_code(offset, false, found.rule);
    }
    // The usual rule needs no further checks, so it must be the compiler's own.
    facts.saved_bytes = facts.is_certain ? saved_bytes_of(*facts.rule) : 0;
    return facts;
}

}  // namespace perfx

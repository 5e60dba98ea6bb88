// SPDX-License-Identifier: GPL-2.0
#include "live/events/libpfm_events.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <perfmon/pfmlib_perf_event.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {
namespace {

// The library's tables take 40,000 relocations, which would delay the start of every command.
void* libpfm_function(const char* name) {
    static void* const library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
    void* const function = library == nullptr ? nullptr : dlsym(library, name);
    if (function == nullptr)
        throw Error("cannot load libpfm.so.4, which knows more names of events", "install libpfm4");
    return function;
}

#define LOADED(function) reinterpret_cast<decltype(&(function))>(libpfm_function(#function))

bool library_ready() {
    static const bool ready = LOADED(pfm_initialize)() == PFM_SUCCESS;
    return ready;
}

// libpfm4 also has made-up PMUs that repeat the kernel's generic events.
std::optional<pfm_pmu_info_t> hardware_pmu(pfm_pmu_t id) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof(pmu);
    if (LOADED(pfm_get_pmu_info)(id, &pmu) != PFM_SUCCESS || pmu.is_present == 0 ||
        pmu.type == PFM_PMU_TYPE_OS_GENERIC)
        return std::nullopt;
    return pmu;
}

std::optional<pfm_event_info_t> hardware_event(int index) {
    pfm_event_info_t event{};
    event.size = sizeof(event);
    if (LOADED(pfm_get_event_info)(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS ||
        !hardware_pmu(event.pmu))
        return std::nullopt;
    return event;
}

void add_masks(const pfm_event_info_t& event, std::vector<LibpfmEvent>& list) {
    const size_t before = list.size();
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask{};
        mask.size = sizeof(mask);
        if (LOADED(pfm_get_event_attr_info)(event.idx, i, PFM_OS_PERF_EVENT, &mask) ==
                PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            list.push_back({to_lower(fmt::format("{}.{}", event.name, mask.name)), mask.desc});
    }
    if (list.size() == before)
        list.push_back({to_lower(event.name), event.desc});
}

}  // namespace

std::optional<LibpfmEncoding> encode_libpfm_event(const std::string& name) {
    if (!library_ready())
        return std::nullopt;

    perf_event_attr attr{};
    pfm_perf_encode_arg_t request{};
    request.attr = &attr;
    request.size = sizeof(request);
    const int result = LOADED(pfm_get_os_event_encoding)(name.c_str(), PFM_PLM0 | PFM_PLM3,
                                                         PFM_OS_PERF_EVENT, &request);
    if (result == PFM_SUCCESS && hardware_event(request.idx))
        return LibpfmEncoding{attr.type,
                              attr.config,
                              attr.config1,
                              attr.config2,
                              attr.exclude_user != 0,
                              attr.exclude_kernel != 0};

    const std::string stem = name.substr(0, name.find_first_of(".:"));
    if (result == PFM_SUCCESS || !hardware_event(LOADED(pfm_find_event)(stem.c_str())))
        return std::nullopt;
    throw UsageError(
        fmt::format("libpfm4 cannot encode {}: {}", name, LOADED(pfm_strerror)(result)),
        fmt::format("see `perfx list {}`", to_lower(stem)));
}

std::vector<LibpfmEvent> libpfm_events() {
    std::vector<LibpfmEvent> list;
    if (!library_ready())
        return list;
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        const auto pmu = hardware_pmu(static_cast<pfm_pmu_t>(id));
        for (int i = pmu ? pmu->first_event : -1; i != -1; i = LOADED(pfm_get_event_next)(i)) {
            if (const auto event = hardware_event(i))
                add_masks(*event, list);
        }
    }
    return list;
}

}  // namespace perfx

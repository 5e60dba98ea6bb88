// SPDX-License-Identifier: GPL-2.0
#include "symbols/cache_layout.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fmt/core.h>

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/text.h"

namespace perfx {
namespace {

// As much of an id as a recording keeps.
constexpr size_t recorded_digits = 40;

}  // namespace

std::string default_cache() {
    if (const char* directory = getenv("PERF_BUILDID_DIR"); directory && *directory)
        return directory;
    const char* home = getenv("HOME");
    return home && *home ? std::string(home) + "/.debug" : ".debug";
}

bool is_cacheable(const BuildId& id) {
    return id.size() >= 4 && id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string cache_entry(std::string_view recorded_path, const BuildId& id) {
    // The path is only for people to read, as files are found through the link.
    constexpr size_t longest_path = 1024;
    constexpr size_t longest_name = 255;
    recorded_path = without_deleted(recorded_path);

    std::string entry;
    for (const std::string_view piece : split(recorded_path.substr(0, longest_path), "/")) {
        std::string name(piece.substr(0, longest_name));
        std::ranges::replace_if(
            name, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '_');
        if (name == "." || name == ".." || name == ".build-id")
            name[0] = '_';
        entry += name + '/';
    }
    return (entry.empty() ? "[unnamed]/" : entry) + id.substr(0, recorded_digits);
}

BuildId id_or_stand_in(const BuildId& id) {
    return is_cacheable(id) ? id : BuildId(recorded_digits, '0');
}

std::string cache_link(const BuildId& id) {
    return fmt::format(".build-id/{}/{}", id.substr(0, 2), id.substr(2, recorded_digits - 2));
}

std::vector<std::string> module_lists_in(const std::string& directory) {
    std::vector<std::pair<std::filesystem::file_time_type, std::string>> lists;
    for (const std::string& name : list_directory(directory)) {
        const std::string path = fmt::format("{}/{}", directory, name);
        std::error_code error;
        if (name.starts_with(module_list_prefix))
            lists.emplace_back(std::filesystem::last_write_time(path, error), path);
    }
    std::sort(lists.rbegin(), lists.rend());
    std::vector<std::string> paths;
    paths.reserve(lists.size());
    for (auto& [time, path] : lists)
        paths.push_back(std::move(path));
    return paths;
}

}  // namespace perfx

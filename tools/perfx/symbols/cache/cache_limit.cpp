// SPDX-License-Identifier: GPL-2.0
#include "symbols/cache/cache_limit.h"

#include <algorithm>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/output_place.h"
#include "base/text.h"
#include "symbols/cache_layout.h"

namespace perfx {
namespace {

struct CachedFile {
    uint64_t used;
    uint64_t size;
    // Through the entry's link.
    std::string path;
};

std::vector<CachedFile> trimmable_files(const std::string& directory) {
    std::vector<CachedFile> files;
    const std::string links = directory + "/.build-id/";
    for (const std::string& first : list_directory(links)) {
        for (const std::string& rest : list_directory(links + first)) {
            const std::string entry = fmt::format("{}{}/{}/", links, first, rest);
            for (const std::string& name : list_directory(entry)) {
                const bool is_of_the_cache = name == "elf" || name == "debug" || name == "vdso" ||
                                             name == "kallsyms" ||
                                             name.starts_with(module_list_prefix);
                struct stat status {};
                if (is_of_the_cache && lstat((entry + name).c_str(), &status) == 0 &&
                    is_trimmable(status))
                    files.push_back({nanoseconds_of(status.st_mtim),
                                     static_cast<uint64_t>(status.st_size), entry + name});
            }
        }
    }
    return files;
}

bool remove_from_cache(const std::filesystem::path& path, int flags) {
    const auto place = OutputPlace::find(path, {.follows_last_link = false});
    return place && unlinkat(place->directory(), place->name().c_str(), flags) == 0;
}

}  // namespace

uint64_t cache_limit() {
    constexpr uint64_t usual_mb = 2048, most_mb = uint64_t{1} << 40;
    const char* chosen = getenv("PERFX_CACHE_MB");
    const auto mb = chosen != nullptr && *chosen != '\0' ? parse_unsigned(trim(chosen)) : usual_mb;
    if (!mb)
        throw UsageError(fmt::format("PERFX_CACHE_MB cannot be \"{}\"", chosen),
                         "give the cache's limit as a whole number of megabytes");
    return std::min(*mb, most_mb) << 20;
}

bool is_trimmable(const struct stat& file) {
    return file.st_mode == (S_IFREG | S_IRUSR | S_IWUSR) && file.st_nlink == 1 &&
           file.st_uid == geteuid();
}

void trim_cache(const std::string& directory, uint64_t limit, uint64_t used_since) {
    std::vector<CachedFile> files = trimmable_files(directory);
    uint64_t total = 0;
    for (const CachedFile& file : files)
        total += file.size;
    std::ranges::sort(files, {}, &CachedFile::used);
    for (const CachedFile& file : files) {
        if (total <= limit || file.used >= used_since)
            return;
        total -= remove_from_cache(file.path, 0) ? file.size : 0;
        // An entry that is empty now goes too, with its link.
        const std::filesystem::path link = std::filesystem::path(file.path).parent_path();
        std::error_code ignored;
        if (remove_from_cache(link.parent_path() / std::filesystem::read_symlink(link, ignored),
                              AT_REMOVEDIR))
            remove_from_cache(link, 0);
    }
}

}  // namespace perfx

// SPDX-License-Identifier: GPL-2.0
#include "live/host/cgroups.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <mntent.h>
#include <sys/stat.h>

#include "base/pattern.h"
#include "base/text.h"

namespace perfx {
namespace {

std::string find_cgroup_root() {
    std::string root;
    const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"),
                                                       endmntent);
    while (const mntent* mount = mounts ? getmntent(mounts.get()) : nullptr) {
        const std::string_view type = mount->mnt_type;
        if (type == "cgroup" && hasmntopt(mount, "perf_event") != nullptr)
            return mount->mnt_dir;
        if (type == "cgroup2" && root.empty())
            root = mount->mnt_dir;
    }
    if (root.empty())
        throw Error("no cgroup hierarchy with the perf_event controller is mounted",
                    "run `mount -t cgroup2 none /sys/fs/cgroup`");
    return root;
}

const std::string& cgroup_root() {
    static const std::string root = find_cgroup_root();
    return root;
}

// A cgroup's id is its directory's inode number.
void add_cgroups(const std::string& path, std::vector<Cgroup>& found) {
    struct stat status {};
    if (lstat((cgroup_root() + path + "/").c_str(), &status) != 0)
        return;
    found.push_back({status.st_ino, path.empty() ? "/" : path});
    // Each directory in it is one more link, so most need not be listed.
    if (status.st_nlink <= 2)
        return;
    for (const std::string& name : list_directory(cgroup_root() + path))
        add_cgroups(fmt::format("{}/{}", path, name), found);
}

std::vector<std::string> cgroup_names() {
    std::vector<std::string> names;
    for (const Cgroup& group : all_cgroups())
        names.push_back(group.path == "/" ? group.path : group.path.substr(1));
    return names;
}

}  // namespace

std::vector<Cgroup> all_cgroups() {
    std::vector<Cgroup> found;
    add_cgroups("", found);
    return found;
}

Fd open_cgroup(const std::string& name) {
    const std::string& root = cgroup_root();
    const std::string path = (name + "/").starts_with(root + "/") ? name : root + "/" + name;
    Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory)
        return directory;
    const int error = errno;
    throw_if_out_of_descriptors(error);
    throw Error(fmt::format("cannot open the cgroup {} in {}: {}", name, root, strerror(error)),
                did_you_mean(name, cgroup_names(), "/proc/PID/cgroup names a process's"));
}

std::vector<std::string> cgroups_named(const std::string& list) {
    const auto words = split(list, ",");
    if (words.empty())
        throw UsageError("the list of cgroups is empty", "give names, with commas between them");
    if (list.find_first_of("{}[]()|*+?^$") == std::string::npos)
        return {words.begin(), words.end()};
    const std::vector<Pattern> patterns = [&] {
        std::vector<Pattern> all;
        all.reserve(words.size());
        for (const std::string_view word : words)
            all.emplace_back(std::string(word));
        return all;
    }();
    std::vector<std::string> names = cgroup_names();
    std::erase_if(names, [&](const std::string& name) {
        return std::ranges::none_of(patterns, [&](const Pattern& one) { return one.is_in(name); });
    });
    if (names.empty())
        throw Error(fmt::format("no cgroup in {} matches {}", cgroup_root(), list),
                    "/proc/PID/cgroup names a process's; leave out its first slash");
    return names;
}

}  // namespace perfx

// SPDX-License-Identifier: GPL-2.0
#include "base/path_walk.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace perfx {
namespace {

struct Account {
    std::string name;
    gid_t group;
};

std::optional<Account> account_of(uid_t user) {
    passwd entry{}, *found = nullptr;
    std::array<char, 16384> room;
    getpwuid_r(user, &entry, room.data(), room.size(), &found);
    return found != nullptr ? std::optional(Account{entry.pw_name, entry.pw_gid}) : std::nullopt;
}

bool is_in_group(uid_t user, gid_t group) {
    const std::optional<Account> account = account_of(user);
    std::vector<gid_t> groups(NGROUPS_MAX);
    int count = NGROUPS_MAX;
    if (!account || getgrouplist(account->name.c_str(), account->group, groups.data(), &count) < 0)
        return false;
    return std::count(groups.begin(), groups.begin() + count, group) > 0;
}

Fd open_step(int directory, const std::string& name, int flags, struct stat& status) {
    Fd fd(openat(directory, name.c_str(), O_PATH | O_CLOEXEC | flags));
    return fd && fstat(fd.get(), &status) == 0 ? std::move(fd) : Fd();
}

bool is_in_procfs(const Fd& fd) {
    struct statfs system {};
    return fstatfs(fd.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

std::string text_of_link(const Fd& link) {
    std::string text(PATH_MAX, '\0');
    text.resize(static_cast<size_t>(
        std::max<ssize_t>(readlinkat(link.get(), "", text.data(), text.size()), 0)));
    return text;
}

// Each method returns false, with errno set, if the walk cannot go on.
class Walker {
public:
    explicit Walker(WalkOptions options) : options_(options) {}

    std::optional<PathEnd> run(const std::string& path) {
        end_.file = open_step(AT_FDCWD, path.starts_with('/') ? "/" : ".", 0, end_.status);
        if (path.empty())
            errno = ENOENT;
        return !path.empty() && end_.file && walk(path, true) ? std::optional(std::move(end_))
                                                              : std::nullopt;
    }

private:
    // Goes on from `end_.file`. With `is_last`, no more of the path follows `text`.
    bool walk(std::string_view text, bool is_last) {
        for (;;) {
            text.remove_prefix(std::min(text.find_first_not_of('/'), text.size()));
            const size_t slash = text.find('/');
            const std::string name(text.empty() ? "." : text.substr(0, slash));
            if (!step(name, is_last && slash == std::string_view::npos))
                return false;
            if (slash == std::string_view::npos)
                return true;
            text.remove_prefix(slash);
        }
    }

    bool step(const std::string& name, bool is_last) {
        end_.directory = std::exchange(end_.file, {});
        end_.searched.push_back(end_.directory_status = end_.status);
        end_.name = name;
        end_.file = open_step(end_.directory.get(), name, O_NOFOLLOW, end_.status);
        if (!end_.file && errno == ENOENT && !is_last && options_.makes_directories &&
            make_directory())
            end_.file = open_step(end_.directory.get(), name, O_NOFOLLOW, end_.status);
        if (!end_.file)
            return is_last && errno == ENOENT;
        if (!S_ISLNK(end_.status.st_mode) || (is_last && !options_.follows_last_link))
            return true;
        if (links_left_-- == 0) {
            errno = ELOOP;
            return false;
        }
        return is_in_procfs(end_.file) ? follow_kernel_link(is_last) : follow_link(is_last);
    }

    bool make_directory() const {
        errno = EACCES;
        return std::ranges::all_of(end_.strange_links,
                                   [&](const PathEnd::Link& link) {
                                       return user_may(link.owner, W_OK, end_.directory_status);
                                   }) &&
               (mkdirat(end_.directory.get(), end_.name.c_str(), 0777) == 0 || errno == EEXIST);
    }

    bool walk_link_text(const std::string& text, bool is_last) {
        end_.file = text.starts_with('/') && !root_
                        ? open_step(AT_FDCWD, "/", 0, end_.status)
                        : open_step((text.starts_with('/') ? root_ : end_.directory).get(), ".", 0,
                                    end_.status);
        return end_.file && walk(text, is_last);
    }

    bool follow_link(bool is_last) {
        const uid_t owner = end_.status.st_uid;
        const auto index = std::ssize(end_.strange_links);
        if (is_stranger(owner))
            end_.strange_links.push_back({owner, end_.name, end_.searched.size()});
        if (!walk_link_text(text_of_link(end_.file), is_last))
            return false;
        if (is_stranger(owner) && !is_last && end_.status.st_uid == owner)
            end_.strange_links.erase(end_.strange_links.begin() + index);
        return true;
    }

    // Such a link leads to an open file or a process's directory, whatever its text says.
    bool follow_kernel_link(bool is_last) {
        const std::string text = text_of_link(end_.file);
        // It passes over the directories above its target, and serves only its owner.
        end_.searched.push_back(end_.status);
        end_.searched.back().st_mode = S_IRWXU;

        end_.file = open_step(end_.directory.get(), end_.name, 0, end_.status);
        struct stat named {};
        if (!end_.file)
            return false;
        if (end_.name == "root")
            root_ = Fd(fcntl(end_.file.get(), F_DUPFD_CLOEXEC, 0));
        if (is_last && S_ISREG(end_.status.st_mode) && text.starts_with('/') && !root_ &&
            stat(text.c_str(), &named) == 0 && is_same_file(named, end_.status))
            return walk_link_text(text, true);
        end_.is_descriptor = is_last;
        return true;
    }

    const WalkOptions options_;
    PathEnd end_;
    // After /proc/PID/root, an absolute link means a path in that process's root.
    Fd root_;
    int links_left_ = 40;
};

}  // namespace

std::optional<PathEnd> walk_path(const std::string& path, WalkOptions options) {
    return Walker(options).run(path);
}

bool is_stranger(uid_t user) {
    // In a user namespace, the administrator's files have the id that stands for unmapped users.
    static const uid_t administrator = [] {
        struct stat root {};
        return stat("/", &root) == 0 ? root.st_uid : 0;
    }();
    return user != geteuid() && user != 0 && user != administrator;
}

bool user_may(uid_t user, int access, const struct stat& file) {
    const auto allows = [&](int shift) {
        return (static_cast<int>(file.st_mode) >> shift & access) == access;
    };
    // An owner can change the mode.
    if (user == file.st_uid)
        return true;
    return allows(3) != allows(0) && is_in_group(user, file.st_gid) ? allows(3) : allows(0);
}

std::string user_name(uid_t user) {
    const std::optional<Account> account = account_of(user);
    return account ? account->name : fmt::format("user {}", user);
}

}  // namespace perfx

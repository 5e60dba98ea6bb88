// SPDX-License-Identifier: GPL-2.0
// The settings in perf's configuration files, which give options their defaults.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

class PerfConfig {
public:
    // Reads /etc/perfconfig and ~/.perfconfig, or what perf's variables put in their place.
    static PerfConfig of_this_user();

    // A later setting replaces an earlier one. `path` is for messages.
    void add(std::string_view text, const std::string& path);

    // Each calls `apply` if there is such a setting, as in "report.children". If that throws a
    // UsageError, the setting is ignored with a warning.
    void take(const std::string& name, const std::function<void(const std::string&)>& apply);
    void take_truth(const std::string& name, const std::function<void(bool)>& apply);

    const std::vector<std::string>& warnings() const { return warnings_; }

private:
    struct Setting {
        std::string value;
        std::string path;
    };

    std::map<std::string, Setting> settings_;
    std::vector<std::string> warnings_;
};

}  // namespace perfx

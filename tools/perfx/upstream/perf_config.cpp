// SPDX-License-Identifier: GPL-2.0
#include "upstream/perf_config.h"

#include <algorithm>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace perfx {
namespace {

// Takes off the quotes, and a comment outside them.
std::string bare_value(std::string_view text) {
    std::string value;
    bool is_quoted = false;
    for (size_t i = 0; i < text.size() && (is_quoted || (text[i] != '#' && text[i] != ';')); i++) {
        if (text[i] == '"')
            is_quoted = !is_quoted;
        else
            value += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
    }
    return std::string(trim(value));
}

bool truth_of(const std::string& text) {
    const std::string word = to_lower(text);
    if (word == "true" || word == "yes" || word == "on")
        return true;
    if (word.empty() || word == "false" || word == "no" || word == "off")
        return false;
    if (const auto number = parse_unsigned(word))
        return *number != 0;
    throw UsageError(fmt::format("\"{}\" is neither true nor false", text));
}

bool is_turned_on(const char* variable) {
    const char* value = getenv(variable);
    return value != nullptr && std::ranges::count(split("1 true yes on", " "), to_lower(value)) > 0;
}

}  // namespace

PerfConfig PerfConfig::of_this_user() {
    std::vector<std::string> paths;
    const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
    if (only != nullptr)
        paths.emplace_back(only);
    if (only == nullptr && !is_turned_on("PERF_CONFIG_NOSYSTEM"))
        paths.emplace_back("/etc/perfconfig");
    if (only == nullptr && home != nullptr && !is_turned_on("PERF_CONFIG_NOGLOBAL"))
        paths.push_back(std::string(home) + "/.perfconfig");

    PerfConfig config;
    for (const std::string& path : paths) {
        // As in perf, root does not follow the file of the user who ran sudo.
        struct stat status {};
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
            (only != nullptr || status.st_uid == 0 || status.st_uid == geteuid()))
            config.add(read_text(path).value_or(""), path);
    }
    return config;
}

void PerfConfig::add(std::string_view text, const std::string& path) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    std::string section;
    for (std::string_view line : split(text, "\r\n")) {
        if (const size_t end = line.find(']'); line.starts_with('[') && end != line.npos) {
            section = to_lower(trim(line.substr(1, end - 1)));
            line = trim(line.substr(end + 1));
        }
        const size_t end = std::min(line.find_first_of("=#;"), line.size());
        // A name that stands alone is true.
        if (end > 0)
            settings_[section + "." + to_lower(trim(line.substr(0, end)))] = {
                line.substr(end).starts_with('=') ? bare_value(line.substr(end + 1)) : "true",
                path};
    }
}

void PerfConfig::take(const std::string& name,
                      const std::function<void(const std::string&)>& apply) {
    const auto found = settings_.find(name);
    try {
        if (found != settings_.end())
            apply(found->second.value);
    } catch (const UsageError& error) {
        warnings_.push_back(
            fmt::format("{} in {} is ignored: {}", name, found->second.path, error.what()));
    }
}

void PerfConfig::take_truth(const std::string& name, const std::function<void(bool)>& apply) {
    take(name, [&](const std::string& text) { apply(truth_of(text)); });
}

}  // namespace perfx

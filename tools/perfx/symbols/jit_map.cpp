// SPDX-License-Identifier: GPL-2.0
#include "symbols/jit_map.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/regular_file.h"
#include "symbols/text_lines.h"

namespace perfx {

namespace {

// A process in a container writes its map to its own /tmp, under the id that it has there.
std::string in_its_container(std::string_view path) {
    const size_t first = path.rfind('-') + 1;
    const std::string_view pid = path.substr(first, path.rfind('.') - first);
    const std::string status = read_text(fmt::format("/proc/{}/status", pid)).value_or("");
    for (const std::string_view line : split(status, "\n")) {
        if (line.starts_with("NSpid:"))
            return fmt::format("/proc/{}/root/tmp/perf-{}.map", pid, split(line, "\t ").back());
    }
    return std::string(path);
}

}  // namespace

Loaded load_jit_map(const ObjectSpec& spec, const Locator& locator) {
    std::string path = locator.rooted(spec.path);
    if (!locator.has_symfs() && locator.open_file(path).missing) {
        if (std::string inner = in_its_container(path); locator.open_file(inner).fd)
            path = std::move(inner);
    }
    const RegularFile file = locator.open_file(path);
    // Most anonymous memory has nothing to do with a JIT, so this is no fault.
    if (file.missing) {
        return failed(
            "anonymous memory has no names of its own",
            fmt::format("a JIT compiler can list its code in {}: try node "
                        "--perf-basic-prof, java -XX:+DumpPerfMapAtExit or python -X perf",
                        spec.path));
    }
    constexpr const char* hint = "it should be readable, and have lines of \"START SIZE name\"";
    std::optional<std::string> content = read_whole(file);
    if (!content)
        return failed(path + ' ' + (file.fd ? "is too large, or unreadable" : file.failure), hint);

    // Left in the file's order, code that reuses memory hides what was there before.
    const auto text = std::make_shared<const std::string>(std::move(*content));
    std::vector<Symbol> symbols;
    for (std::string_view rest = *text; !rest.empty();) {
        std::string_view line = take_line(rest);
        const std::optional<uint64_t> start = take_hex_field(line);
        const std::optional<uint64_t> size = take_hex_field(line);
        if (start && size && !line.empty())
            symbols.push_back({*start, end_of(*start, std::max<uint64_t>(*size, 1)), line});
    }
    if (symbols.empty())
        return failed(path + " lists no symbols", hint);
    Loaded result;
    result.binary = std::make_unique<LoadedObject>(std::move(symbols), NameOwners{text});
    result.binary->origin.text = text;
    return result;
}

}  // namespace perfx

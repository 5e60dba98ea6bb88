// SPDX-License-Identifier: GPL-2.0
#include "symbols/jit_map.h"

#include <fmt/core.h>

#include "symbols/regular_file.h"
#include "symbols/text_lines.h"

namespace perfx {

Loaded load_jit_map(const ObjectSpec& spec, const Locator& locator) {
    const std::string path = locator.rooted(spec.path);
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

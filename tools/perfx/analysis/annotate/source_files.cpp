// SPDX-License-Identifier: GPL-2.0
#include "analysis/annotate/source_files.h"

#include "base/text.h"

namespace perfx {
namespace {

// As in objdump, only an absolute path changes, and the file's own name always stays.
std::optional<std::string> text_under(const SourcePrefix& prefix, const Session& session,
                                      const Binary& binary, std::string_view path) {
    if (prefix.directory.empty() || !path.starts_with('/'))
        return session.source_text(binary, std::string(path), "");
    for (unsigned i = 0; i < prefix.stripped_names && path.find('/', 1) != path.npos; i++)
        path.remove_prefix(path.find('/', 1));
    return session.source_text(binary, std::string(path), prefix.directory);
}

}  // namespace

std::optional<std::string_view> SourceFiles::line(const Binary& binary, const std::string& path,
                                                  unsigned number) {
    const auto [entry, is_new] = files_.try_emplace({binary.number, path});
    File& file = entry->second;
    if (is_new) {
        file.text = text_under(prefix_, session_, binary, path).value_or("");
        size_t start = 0;
        for (; start < file.text.size();
             start = std::min(file.text.find('\n', start), file.text.size()) + 1)
            file.starts.push_back(start);
        file.starts.push_back(start);
    }
    if (number == 0 || number >= file.starts.size())
        return std::nullopt;
    const size_t start = file.starts[number - 1];
    // Generated code can be all on one line, which would be repeated for each instruction.
    constexpr size_t longest_line = 500;
    return trim(std::string_view(file.text).substr(start, file.starts[number] - 1 - start))
        .substr(0, longest_line);
}

}  // namespace perfx

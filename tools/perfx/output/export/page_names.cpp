// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_names.h"

#include "base/short_names.h"
#include "base/text.h"

namespace perfx {

std::vector<std::vector<std::string>> short_forms(std::vector<std::string> names,
                                                  std::span<const size_t> widths) {
    for (std::string& name : names)
        name = printable(name);
    std::vector<std::vector<std::string>> forms(names.size());
    for (const size_t width : widths) {
        std::vector<std::string> texts = short_names(names, width, "…");
        for (size_t i = 0; i < names.size(); i++) {
            if (texts[i] != (forms[i].empty() ? names[i] : forms[i].back()))
                forms[i].push_back(std::move(texts[i]));
        }
    }
    return forms;
}

}  // namespace perfx

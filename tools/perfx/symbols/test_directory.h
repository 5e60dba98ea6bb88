// SPDX-License-Identifier: GPL-2.0
// For tests, which build their binaries and ask binutils what is in them.
#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>
#include <sstream>
#include <string>

#include "base/text.h"
#include "symbols/symbols.h"

namespace perfx {

class TestDirectory : public testing::Test {
protected:
    TestDirectory() : directory_(testing::TempDir() + "perfx-XXXXXX") {
        if (!mkdtemp(directory_.data()))
            throw std::runtime_error("cannot make " + directory_);
        sources.build_id_directory = path("cache");
    }
    ~TestDirectory() override {
        std::error_code error;
        std::filesystem::remove_all(directory_, error);
    }

    std::string path(const std::string& name) const { return directory_ + '/' + name; }

    void write(const std::string& name, const std::string& content) const {
        std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
        std::ofstream(path(name), std::ios::binary) << content;
    }

    std::string read(const std::string& name) const {
        std::ostringstream content;
        content << std::ifstream(path(name), std::ios::binary).rdbuf();
        return content.str();
    }

    // The output of a shell command that must succeed.
    std::string run(const std::string& command) const {
        const std::string line =
            "cd " + directory_ + " && export LC_ALL=C && (" + command + ") >.output 2>.errors";
        if (std::system(line.c_str()) != 0)
            throw std::runtime_error(command + ": " + read(".errors"));
        return std::string(trim(read(".output")));
    }

    uint64_t hex(const std::string& command) const {
        return std::stoull(run(command), nullptr, 16);
    }

    uint64_t address(const std::string& file, const std::string& symbol) const {
        return hex("readelf -Ws " + file + " | awk '$8 == \"" + symbol + "\" { print $2; exit }'");
    }

    // What to add to an address in `section` to get its offset in `file`.
    uint64_t to_offset(const std::string& file, const std::string& section) const {
        const std::string row =
            "readelf -WS " + file + " | sed 's/.*]//' | awk '$1 == \"" + section + "\" { print $";
        return hex(row + "4 }'") - hex(row + "3 }'");
    }

    uint64_t offset(const std::string& file, const std::string& symbol,
                    const std::string& section = ".text") const {
        return address(file, symbol) + to_offset(file, section);
    }

    SymbolSources sources;

private:
    std::string directory_;
};

// "name+offset", or "?".
inline std::string describe(const Object& object, uint64_t symbol_address) {
    const Symbol* symbol = object.find(symbol_address);
    return symbol ? std::string(symbol->name) + '+' + std::to_string(symbol_address - symbol->start)
                  : "?";
}

}  // namespace perfx

// SPDX-License-Identifier: GPL-2.0
// Reads the payloads of the running kernel's tracepoints, by their formats.
#pragma once

#include <map>
#include <optional>

#include "base/bytes.h"
#include "live/host/tracefs.h"

namespace perfx {

struct TraceField {
    size_t offset = 0;
    size_t size = 0;

    uint64_t number(Bytes payload) const;
    // Of a string or an array whose length varies.
    Bytes data(Bytes payload) const;
    std::string_view text(Bytes payload) const { return text_before_nul(data(payload)); }
};

class TraceFormat {
public:
    TraceFormat(const Tracefs& tracefs, std::string tracepoint);

    // Which tracepoint a payload is of.
    static uint64_t id_in(Bytes payload);
    uint64_t id() const { return id_; }

    std::optional<TraceField> find(const std::string& field) const;
    // Throws if there is none.
    TraceField operator[](const std::string& field) const;

private:
    std::string tracepoint_;
    uint64_t id_;
    std::map<std::string, TraceField> fields_;
};

}  // namespace perfx

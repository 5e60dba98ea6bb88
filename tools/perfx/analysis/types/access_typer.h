// SPDX-License-Identifier: GPL-2.0
// From a sample to the type and the field that it accesses.
//
// There are two witnesses. A data address in a global variable gives that variable's type, whatever
// the code takes it for. Otherwise the instruction tells, by the analysis in symbols/types/.
#pragma once

#include "analysis/session/resolver.h"
#include "base/key_table.h"
#include "symbols/types/binary_types.h"

namespace perfx {

// What is known of an access, apart from its two addresses.
struct AccessTraits {
    static AccessTraits of(const Sample& sample);

    SampledAt sampled = SampledAt::access;
    AccessDirection direction = AccessDirection::any;
    // In bytes, or 0 if it is unknown.
    unsigned width = 0;
};

// Each thread has its own, and takes a lock only for an instruction or a field that is new to it.
// Every result lives as long as the session.
class AccessTyper {
public:
    // Keeps the reference.
    explicit AccessTyper(const Session& session) : session_(session) {}

    // `code` is from Resolver::code(), and `data` from Resolver::anywhere(). Neither needs its
    // symbol, and either can be an empty Location.
    const TypedAccess& of(const Location& code, const Location& data, AccessTraits traits = {});
    // The same for a sample, which may be no access at all. Here only a location that has its
    // symbol counts, so that a comparison can leave one out.
    const TypedAccess& of(const Sample& sample, const Location& code, const Location& data);

private:
    const TypedAccess& by_code(const Location& code, AccessTraits traits);
    const TypedAccess* by_address(const Location& data, unsigned width);

    const Session& session_;
    // Each value is a pointer.
    KeyTable instructions_{1}, fields_{1};
    std::map<std::pair<const BinaryTypes*, const Symbol*>, const DataType*> variables_;
};

// These three are the texts of the sort keys: "struct node", "struct node +0x8 (payload)" and
// "struct node: cache-line 0". Without a type each is "(unknown)", or says what else it is.
std::string type_text(const TypedAccess& access);
std::string type_offset_text(const TypedAccess& access);
std::string type_line_text(const TypedAccess& access, uint64_t line_size);

// The type and the field as one name, such as "node.next". It is empty without a type.
std::string field_text(const TypedAccess& access);
// "node" for "struct node".
std::string_view without_keyword(std::string_view type_name);

}  // namespace perfx

// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/identity.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {

#ifdef __x86_64__

std::string hypervisor_name() {
    constexpr unsigned hypervisor_bit = 1U << 31, signature_leaf = 0x40000000;
    unsigned eax = 0;
    std::array<unsigned, 3> words = {};
    __cpuid(1, eax, words[0], words[1], words[2]);
    if ((words[1] & hypervisor_bit) == 0)
        return "none";
    __cpuid(signature_leaf, eax, words[0], words[1], words[2]);
    std::string signature(reinterpret_cast<const char*>(words.data()), sizeof(words));
    std::erase(signature, '\0');
    return signature == "KVMKVMKVM"      ? "KVM"
           : signature == "TCGTCGTCGTCG" ? "QEMU"
           : signature.empty()           ? "unknown"
                                         : printable(signature);
}

#else

std::string hypervisor_name() {
    const auto text = [](std::string_view file) {
        return read_text(sysfs_path(file)).value_or("");
    };
    if (const std::string type = text("hypervisor/type"); !type.empty())
        return printable(type);
    if (text("firmware/devicetree/base/compatible").starts_with("linux,dummy-virt"))
        return "QEMU or KVM";
    const std::string maker =
        text("class/dmi/id/sys_vendor") + " " + text("class/dmi/id/product_name");
    if (maker.find("metal") != std::string::npos)
        return "none";
    for (const char* name : {"Amazon EC2", "Google Compute Engine", "KVM", "QEMU", "VMware",
                             "Parallels", "Apple Virtualization", "Virtual Machine"}) {
        if (maker.find(name) != std::string::npos)
            return name;
    }
    return "unknown";
}

#endif

std::vector<std::string> private_names() {
    utsname system{};
    uname(&system);
    const std::string host = system.nodename;
    std::vector<std::string> names = {host, host.substr(0, host.find('.'))};
    if (const passwd* user = getpwuid(geteuid()))
        names.emplace_back(user->pw_name);
    std::erase_if(names, [](const std::string& name) {
        return name.empty() || name == "root" || name == "localhost";
    });
    return names;
}

std::string anonymized(std::string_view text, const std::vector<std::string>& names) {
    const auto is_in_word = [&](size_t at) {
        return at < text.size() &&
               (isalnum(static_cast<unsigned char>(text[at])) || text[at] == '_');
    };
    std::string out;
    for (size_t at = 0; at < text.size();) {
        const std::string_view rest = text.substr(at);
        const bool starts_word = at == 0 || !is_in_word(at - 1);
        const auto name = std::ranges::find_if(names, [&](const std::string& each) {
            return rest.starts_with(each) && !is_in_word(at + each.size());
        });
        const bool is_proc = rest.starts_with("/proc") && !is_in_word(at + strlen("/proc"));
        // The slashes of an event, as in ibs_op//, follow a word or each other.
        if (starts_word && rest[0] == '/' && !out.ends_with('/') && !is_proc &&
            !rest.starts_with("/sys/")) {
            out += "PATH";
            at += std::min(rest.find_first_of(" \"'`,:;)"), rest.size());
        } else if (starts_word && name != names.end()) {
            out += "NAME";
            at += name->size();
        } else {
            out += text[at++];
        }
    }
    return out;
}

}  // namespace perfx

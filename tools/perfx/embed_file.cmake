# SPDX-License-Identifier: GPL-2.0
# The build runs this script to embed the file OBJECT. It writes SOURCE, which defines the FUNCTION
# that HEADER declares.
file(READ ${OBJECT} bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${SOURCE} "#include \"${HEADER}\"
alignas(8) static const char object[] = \"${bytes}\";
std::string_view perfx::${FUNCTION}() { return {object, sizeof(object) - 1}; }
")

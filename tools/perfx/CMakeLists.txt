# SPDX-License-Identifier: GPL-2.0
cmake_minimum_required(VERSION 3.20)
project(perfx VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(WERROR "Warnings are errors" ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${WERROR}>:-Werror> -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # It sees overlapping copies inside std::string where there are none (GCC bug 105651).
  add_compile_options(-Wno-restrict)
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS)

find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(TRACEEVENT_LIBRARY traceevent REQUIRED)
find_library(PFM_LIBRARY pfm REQUIRED)
find_library(NUMA_LIBRARY numa REQUIRED)
find_path(PCI_INCLUDE pci/pci.h REQUIRED)
find_library(PCI_LIBRARY pci REQUIRED)
find_library(NCURSES_LIBRARY libncursesw.so.6 ncursesw REQUIRED)
find_library(TINFO_LIBRARY libtinfo.so.6 tinfo REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(LZMA_LIBRARY lzma REQUIRED)
find_library(Z_LIBRARY z REQUIRED)

find_package(GTest QUIET)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(TARGET GTest::gmock_main AND RAPIDCHECK_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
  add_executable(unit_tests EXCLUDE_FROM_ALL)
  target_link_libraries(unit_tests GTest::gmock_main ${RAPIDCHECK_LIBRARY})
  # Optimizing the test frameworks' templates takes far longer than the tests do.
  target_compile_options(unit_tests PRIVATE -O0)
endif()

# Lets `target` include "directory/name.h", and nothing from the directories beside that one.
function(expose_headers target directory)
  set(gate ${CMAKE_CURRENT_BINARY_DIR}/layers/${directory})
  file(MAKE_DIRECTORY ${gate})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${directory} ${gate}/${directory} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${gate})
endfunction()

# Each layer's headers are reachable only through an include directory of its own, which it
# hands on to the layers after it. So including from a later layer does not compile.
set(previous fmt::fmt)
foreach(layer base perfdata sys spe symbols analysis output cmd)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cpp$")

  add_library(${layer} STATIC ${sources})
  expose_headers(${layer} ${layer})
  target_link_libraries(${layer} PUBLIC ${previous})
  set(previous ${layer})

  if(TARGET unit_tests)
    target_sources(unit_tests PRIVATE ${tests})
    target_link_libraries(unit_tests ${layer})
  endif()
endforeach()

target_link_libraries(base PUBLIC Threads::Threads)
target_link_libraries(perfdata PRIVATE ${ZSTD_LIBRARY})
target_link_libraries(analysis PRIVATE ${TRACEEVENT_LIBRARY})
target_include_directories(sys PUBLIC ../../include/uapi)
target_link_libraries(sys PRIVATE
  ${TRACEEVENT_LIBRARY} ${PFM_LIBRARY} ${NUMA_LIBRARY} ${PCI_LIBRARY})
target_link_libraries(output PRIVATE ${NCURSES_LIBRARY} ${TINFO_LIBRARY} ${Z_LIBRARY})
target_link_libraries(symbols PRIVATE
  ${DW_LIBRARY} ${ELF_LIBRARY} ${IBERTY_LIBRARY} ${LZMA_LIBRARY} ${Z_LIBRARY})

include(output/web/embed.cmake)
embed_page_assets(${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)
target_sources(output PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

# Debian keeps its header with those of the architecture.
set_source_files_properties(sys/pci.cpp PROPERTIES COMPILE_OPTIONS -idirafter${PCI_INCLUDE})
set_source_files_properties(cmd/version.cpp PROPERTIES
  COMPILE_DEFINITIONS PERFX_VERSION="${PROJECT_VERSION}")

add_executable(perfx cmd/main.cpp)
target_link_libraries(perfx cmd)

# `make fuzz` builds these with Clang, and everything they link with the sanitizers.
add_custom_target(fuzzers)
file(GLOB harnesses CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(harness ${harnesses})
  cmake_path(GET harness STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${harness})
  expose_headers(fuzz_${name} fuzz)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} cmd)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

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
# The compiler would copy two fields that were just stored with one wide load, which stalls until
# both stores are done. The loops of pass 2 are full of such copies.
add_compile_options(-fno-tree-slp-vectorize)
add_compile_definitions(_GLIBCXX_ASSERTIONS)

find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(TRACEEVENT_LIBRARY traceevent REQUIRED)
find_library(PFM_LIBRARY pfm REQUIRED)
find_library(NUMA_LIBRARY numa REQUIRED)
find_path(PCI_INCLUDE pci/pci.h REQUIRED)
find_library(PCI_LIBRARY pci REQUIRED)
find_path(BPF_INCLUDE bpf/libbpf.h REQUIRED)
find_library(BPF_LIBRARY bpf REQUIRED)
find_library(NCURSES_LIBRARY libncursesw.so.6 ncursesw REQUIRED)
find_library(TINFO_LIBRARY libtinfo.so.6 tinfo REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(LZMA_LIBRARY lzma REQUIRED)
find_library(Z_LIBRARY z REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(VIXL_INCLUDE globals-vixl.h PATH_SUFFIXES vixl REQUIRED)
find_library(VIXL_LIBRARY vixl REQUIRED)

find_package(GTest QUIET)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(TARGET GTest::gmock_main AND RAPIDCHECK_LIBRARY AND NOT CMAKE_CROSSCOMPILING)
  add_executable(unit_tests EXCLUDE_FROM_ALL)
  target_link_libraries(unit_tests GTest::gmock_main ${RAPIDCHECK_LIBRARY})
  # Optimizing the test frameworks' templates takes far longer than the tests do.
  target_compile_options(unit_tests PRIVATE -O0)
endif()

include(modules.cmake)
include_directories(../../include/uapi)

add_module(base LINKS Threads::Threads)
add_module(base/sharded USES base)
add_module(model USES base)
add_module(perfdata USES base model LINKS ${ZSTD_LIBRARY} ${DEFLATE_LIBRARY})
add_module(spe USES base)
add_module(upstream USES base)
add_module(isa USES base LINKS ${ZYDIS_LIBRARY} ALONE arm64_text.cpp)
add_module(symbols USES base isa model perfdata
  LINKS ${DW_LIBRARY} ${ELF_LIBRARY} ${IBERTY_LIBRARY} ${LZMA_LIBRARY} ${Z_LIBRARY}
        ${DEFLATE_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
add_module(symbols/cache USES base isa model perfdata symbols)
add_module(symbols/types USES base isa model perfdata symbols LINKS ${DW_LIBRARY})
add_module(unwind USES base isa model perfdata symbols LINKS ${DW_LIBRARY} ALONE unwinder.cpp)
add_module(accesses USES base isa model perfdata symbols unwind)

# These two know nothing of recordings or kernels. The macros of ncurses would break other files.
add_module(table USES base)
add_module(screen USES base table LINKS ${NCURSES_LIBRARY} ${TINFO_LIBRARY} ALONE live_screen.cpp)

# The running kernel. It uses nothing of analysis/. libpfm4 has its own copy of the kernel's types.
set(below_live base model perfdata)
add_module(live/host USES ${below_live} LINKS ${PCI_LIBRARY})
add_module(live/events USES ${below_live} live/host
  LINKS ${TRACEEVENT_LIBRARY} ${CMAKE_DL_LIBS} ${Z_LIBRARY} ALONE libpfm_events.cpp)
add_module(live/iommu USES ${below_live} live/host live/events)
add_module(live/counting USES ${below_live} live/host live/events live/iommu)
add_module(live/irq USES ${below_live} live/host live/events live/counting LINKS ${BPF_LIBRARY})
add_module(live/cost USES ${below_live} live/host live/events live/counting)
add_module(live/stat USES ${below_live} live/host live/counting LINKS ${JANSSON_LIBRARY})
add_module(live/doctor
  USES ${below_live} live/host live/events live/iommu live/counting live/irq live/cost)
add_module(live/selftest
  USES ${below_live} live/host live/events live/counting live/irq live/doctor
  LINKS ${JANSSON_LIBRARY})
set(live live/host live/events live/iommu live/counting live/irq live/cost live/stat live/doctor
    live/selftest)

# Recordings. It uses nothing of live/.
add_module(analysis/allocations USES base model perfdata)
set(below_analysis base base/sharded isa model perfdata spe symbols symbols/types unwind table
    analysis/allocations)
add_module(analysis/session/order USES base)
add_module(analysis/session
  USES base isa model perfdata spe symbols symbols/types unwind accesses analysis/allocations
       analysis/session/order
  LINKS ${TRACEEVENT_LIBRARY} ALONE timeline.cpp)
add_module(analysis/types USES ${below_analysis} analysis/session)
add_module(analysis/spill USES base base/sharded perfdata)
add_module(analysis/query USES ${below_analysis} analysis/session analysis/types analysis/spill)
add_module(analysis/baseline USES ${below_analysis} analysis/session analysis/query)
add_module(analysis/memory USES ${below_analysis} analysis/session analysis/query)
add_module(analysis/c2c
  USES ${below_analysis} analysis/session analysis/types analysis/query analysis/baseline
       analysis/memory)
add_module(analysis/annotate USES ${below_analysis} analysis/session analysis/types analysis/query)
add_module(analysis/merge
  USES ${below_analysis} analysis/session analysis/types analysis/query analysis/annotate)
set(analysis analysis/session analysis/query analysis/memory analysis/c2c analysis/annotate
    analysis/merge
    analysis/baseline analysis/types)

add_module(recorder/refine USES base isa model perfdata symbols unwind accesses live/host)
add_module(recorder/allocations USES base model perfdata spe)
add_module(recorder/drain USES ${below_live} live/host live/events)
add_module(recorder/sampled USES base isa model perfdata symbols)
# After a hardware trace the recorder reads its own file, to learn which binaries were sampled.
add_module(recorder
  USES base base/sharded isa model perfdata spe symbols symbols/cache unwind accesses recorder/refine live/host live/events live/counting
       live/irq live/cost analysis/session analysis/query
       recorder/allocations recorder/drain recorder/sampled
  LINKS ${NUMA_LIBRARY})

set(results ${below_analysis} screen ${live} ${analysis})
add_module(output/views USES ${results})
# GCC stops inlining once a large unit has grown enough, which would slow `script` by a sixth.
add_module(output/perf_text USES ${results} output/views ALONE access_dump.cpp sample_text.cpp)
add_module(output/export USES ${results} output/views LINKS ${Z_LIBRARY})
add_module(browser USES ${below_analysis} ${analysis} screen output/views output/perf_text)

add_module(cmd USES ${modules})
check_that_every_source_is_built()

include(output/export/web/embed.cmake)
embed_page_assets(${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)
target_sources(output_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cpp)

include(live/irq/bpf.cmake)
embed_bpf_programs(${CMAKE_CURRENT_BINARY_DIR}/irq_hooks_object.cpp)
target_sources(live_irq PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/irq_hooks_object.cpp)

include(recorder/allocations/preload.cmake)
embed_allocation_library(${CMAKE_CURRENT_BINARY_DIR}/allocation_library.cpp)
target_sources(recorder_allocations PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/allocation_library.cpp)

# Only the script knows which Linux it reads, so it runs each time. It leaves a current file alone.
find_program(PYTHON python3 HINTS /usr/bin REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(vendor_tables ${CMAKE_CURRENT_BINARY_DIR}/vendor_tables.cpp)
add_custom_target(vendor_tables
  COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/../../scripts/event-tables ${vendor_tables}
  BYPRODUCTS ${vendor_tables} COMMENT "Checking the vendors' event tables" VERBATIM)
target_sources(live_events PRIVATE ${vendor_tables})

# VIXL is loaded at run time, and must be of the major version whose headers were compiled.
file(REAL_PATH ${VIXL_LIBRARY} vixl_file)
string(REGEX MATCH "libvixl\\.so(\\.[0-9]+)?" vixl_soname ${vixl_file})
target_include_directories(isa SYSTEM PRIVATE ${VIXL_INCLUDE})
target_compile_definitions(isa PRIVATE PERFX_VIXL_SONAME="${vixl_soname}" VIXL_INCLUDE_TARGET_A64)

# Debian keeps libpci's header with those of the architecture.
target_compile_options(live_host PRIVATE -idirafter${PCI_INCLUDE})
target_compile_definitions(base PRIVATE PERFX_VERSION="${PROJECT_VERSION}")

add_executable(perfx cmd/main.cpp)
allow_includes(perfx ${modules})
target_link_libraries(perfx cmd)

# `make fuzz` builds these with Clang, and everything they link with the sanitizers.
add_custom_target(fuzzers)
file(GLOB harnesses CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(harness ${harnesses})
  cmake_path(GET harness STEM name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${harness})
  allow_includes(fuzz_${name} fuzz ${modules})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} cmd)
  add_dependencies(fuzzers fuzz_${name})
endforeach()

# SPDX-License-Identifier: GPL-2.0
# Compiles irq_hooks.bpf.c, and makes of it the source file that defines irq_hooks_object().

function(embed_bpf_programs source)
  find_program(BPF_COMPILER clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/irq_hooks.bpf.o)
  cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
  # Clang knows of no system headers for this target. libbpf needs -g to learn the maps' shapes.
  set(includes ${BPF_INCLUDE} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM includes PREPEND -idirafter)
  add_custom_command(OUTPUT ${source}
    COMMAND ${BPF_COMPILER} -target bpf -mcpu=v2 -O2 -g -fdebug-prefix-map=${root}= -Wall -Wextra
            $<$<BOOL:${WERROR}>:-Werror> -fdebug-compilation-dir=. -I${root}include/uapi ${includes}
            -c ${folder}/irq_hooks.bpf.c -o ${object}
    COMMAND ${CMAKE_COMMAND} -DOBJECT=${object} -DSOURCE=${source}
            -DHEADER=live/irq/bpf_object.h -DFUNCTION=irq_hooks_object
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_file.cmake
    DEPENDS ${folder}/irq_hooks.bpf.c ${folder}/bpf_calls.h ${folder}/bpf_layout.h
            ${root}include/uapi/linux/perf_irq.h ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            ${CMAKE_CURRENT_SOURCE_DIR}/embed_file.cmake
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

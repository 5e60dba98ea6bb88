# SPDX-License-Identifier: GPL-2.0
# Compiles the library in preload/, and makes of it the source file that defines
# allocation_library(). It runs inside other programs, so it gets none of the tool's flags, such as
# those of the sanitizers, and no library but libc.

function(embed_allocation_library source)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/preload)
  set(library ${CMAKE_CURRENT_BINARY_DIR}/perfx-allocations.so)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
  set(flags -std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -fasynchronous-unwind-tables
      -fno-builtin-malloc -fno-stack-protector -Wall -Wextra -Wshadow $<$<BOOL:${WERROR}>:-Werror>)
  # next.c changes the table of symbols, which must therefore not share a page with code.
  set(linking -shared -nodefaultlibs -lc -lgcc -Wl,-z,now,-z,separate-code,-z,defs,--build-id)
  # The C++ driver applies -x only to the file that follows it.
  list(TRANSFORM sources PREPEND "-xc;" OUTPUT_VARIABLE inputs)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${inputs} ${linking} -o ${library}
    COMMAND ${CMAKE_COMMAND} -DOBJECT=${library} -DSOURCE=${source}
            -DHEADER=recorder/allocations/library_image.h -DFUNCTION=allocation_library
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_file.cmake
    DEPENDS ${sources} ${headers} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            ${CMAKE_CURRENT_SOURCE_DIR}/embed_file.cmake
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

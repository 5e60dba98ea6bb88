# SPDX-License-Identifier: GPL-2.0
# How a folder becomes a library. CMakeLists.txt lists the folders, and what each may use.

# Most of the time that one file takes to compile goes into the standard library's headers and
# templates. A batch pays for those once, and is still small enough to rebuild after each edit.
set(most_in_a_batch 10)

# Sets `result` to generated sources that each include a batch of `files`. So a name that is local
# to a file must be unique in its folder. CMake's own unity builds would include the files by their
# absolute paths, and one checkout could then not use another's objects from ccache.
function(make_batches result name files)
  set(batches "")
  while(files)
    # The batches of a folder are about equal in size.
    list(LENGTH files left)
    math(EXPR count "(${left} + ${most_in_a_batch} - 1) / ${most_in_a_batch}")
    math(EXPR batch_size "${left} / ${count}")
    list(SUBLIST files 0 ${batch_size} batch)
    list(REMOVE_ITEM files ${batch})
    list(TRANSFORM batch REPLACE "(.+)" "#include \"\\1\"\n")
    list(JOIN batch "" text)
    list(LENGTH batches number)
    set(path ${CMAKE_CURRENT_BINARY_DIR}/batches/${name}_${number}.cpp)
    # This leaves a file that has not changed alone, so it is not compiled again.
    file(CONFIGURE OUTPUT ${path} CONTENT "@text@" @ONLY)
    list(APPEND batches ${path})
  endwhile()
  set(${result} ${batches} PARENT_SCOPE)
endfunction()

# Lets `target` include from these folders. Each is reachable only through an include directory
# that holds nothing but a link to it, so an include from any other folder does not compile.
function(allow_includes target)
  foreach(folder ${ARGN})
    string(REPLACE / _ name ${folder})
    set(gate ${CMAKE_CURRENT_BINARY_DIR}/gates/${name})
    if(NOT IS_SYMLINK ${gate}/${folder})
      cmake_path(GET folder PARENT_PATH parent)
      file(MAKE_DIRECTORY ${gate}/${parent})
      file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${gate}/${folder} SYMBOLIC)
    endif()
    target_include_directories(${target} PRIVATE ${gate})
  endforeach()
endfunction()

# add_module(FOLDER [USES folder...] [LINKS library...] [ALONE file...])
#
# Makes a library of the folder, named after it: live/irq is live_irq. USES is not inherited, so it
# names every folder that the sources reach, also through other headers. The files of ALONE are
# compiled by themselves. The folder's *_test.cpp files join unit_tests.
function(add_module folder)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "USES;LINKS;ALONE")
  string(REPLACE / _ name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(TRANSFORM module_ALONE PREPEND ${folder}/)
  list(REMOVE_ITEM sources ${tests} ${module_ALONE} cmd/main.cpp)

  make_batches(batches ${name} "${sources}")
  add_library(${name} STATIC ${batches} ${module_ALONE})
  allow_includes(${name} ${folder} ${module_USES})
  list(TRANSFORM module_USES REPLACE / _)
  target_link_libraries(${name} PRIVATE ${module_USES} ${module_LINKS} PUBLIC fmt::fmt)

  if(TARGET unit_tests)
    make_batches(batches ${name}_test "${tests}")
    target_sources(unit_tests PRIVATE ${batches})
    target_link_libraries(unit_tests ${name})
    allow_includes(unit_tests ${folder})
  endif()
  set(modules ${modules} ${folder} PARENT_SCOPE)
endfunction()

# Fails for a source in a folder that is no module, which would otherwise be left out in silence.
function(check_that_every_source_is_built)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    if(NOT folder IN_LIST modules AND NOT folder STREQUAL fuzz)
      message(FATAL_ERROR "${source} is in no module; add its folder to CMakeLists.txt")
    endif()
  endforeach()
endfunction()

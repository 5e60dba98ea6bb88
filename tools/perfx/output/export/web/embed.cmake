# SPDX-License-Identifier: GPL-2.0
# Makes the source file behind page_assets.h.

# A Content-Security-Policy wants its hashes in base64, and CMake gives them in hexadecimal.
function(policy_hash text result)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(encoded "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR index "0x${twelve_bits} >> ${shift} & 63")
      string(SUBSTRING ${digits} ${index} 1 digit)
      string(APPEND encoded ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${result} "sha256-${encoded}=" PARENT_SCOPE)
endfunction()

# Appends to `source` the definition of the asset `name`: the given files, end to end.
function(embed_asset name)
  set(text "\n")
  foreach(file ${ARGN})
    set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} part)
    if(part MATCHES "</|<!--")
      message(FATAL_ERROR "${file} has markup in it, which would end its element in the page")
    endif()
    string(APPEND text "${part}")
  endforeach()
  policy_hash("${text}" hash)
  set(source "${source}const perfx::PageAsset perfx::${name} = {R\"asset(${text})asset\", \"${hash}\"};\n"
    PARENT_SCOPE)
endfunction()

function(embed_page_assets output)
  set(source "#include \"output/export/page_assets.h\"\n")
  embed_asset(page_style page.css)
  embed_asset(page_script
    elements.js layout.js grid_cursor.js code.js table.js flame_search.js flame.js histograms.js
    heat_totals.js heat_map.js byte_map.js page.js)
  # This leaves a file that has not changed alone, so it is not compiled again.
  file(CONFIGURE OUTPUT ${output} CONTENT "@source@" @ONLY)
endfunction()

# Dialect comes before those that reuse its precompiled header.
foreach(library Support Problems Runtime Simulator Vendor Verify
    Target Dialect Schedule Conversion Compiler Driver)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${library}/CMakeLists.txt)
    add_subdirectory(${library})
  endif()
endforeach()

# Dialect comes before the libraries that reuse its precompiled header.
foreach(library Support Problems Runtime Simulator Inspect Vendor Verify Tune
    Target Dialect Schedule Conversion Compiler Interpreter Driver Cache CAPI)
  add_subdirectory(${library})
endforeach()

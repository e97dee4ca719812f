# Warnings, caching and linking, for every target.

find_package(Threads REQUIRED)

find_program(GEMCUT_CCACHE ccache)
if(GEMCUT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the sloppiness, ccache skips whatever uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
    ${GEMCUT_CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-unused-parameter
  -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

find_program(GEMCUT_LLD NAMES ld.lld-22 ld.lld REQUIRED)
file(REAL_PATH ${GEMCUT_LLD} lld_path)
cmake_path(GET lld_path PARENT_PATH lld_folder)
add_link_options(-B${lld_folder} -fuse-ld=lld -Wl,--gc-sections)

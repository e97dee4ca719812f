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

# gemcut_link_portably(TARGET): what is shipped needs no more than manylinux_2_34
# promises. It holds its own C++ library, and libgcc's conversions of f16.
function(gemcut_link_portably target)
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib/Support/arc4random.c)
  target_link_options(${target} PRIVATE -static-libstdc++)
  target_link_libraries(${target} PRIVATE gcc)
endfunction()

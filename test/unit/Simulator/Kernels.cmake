# gemcut_add_test_kernels(TARGET): each file of kernels/ becomes one code object
# for each family, where Bench.h finds it.
function(gemcut_add_test_kernels target)
  set(common ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_include_directories(${target} PRIVATE ${common})
  target_compile_definitions(${target} PRIVATE
    GEMCUT_KERNELS="${CMAKE_CURRENT_BINARY_DIR}"
    GEMCUT_SHARED="${PROJECT_SOURCE_DIR}/../shared")
  file(GLOB sources CONFIGURE_DEPENDS kernels/*.cc)
  file(GLOB headers CONFIGURE_DEPENDS ${common}/kernels/*.h)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    foreach(chip gfx90a gfx942 gfx950 gfx1100 gfx1201)
      add_custom_command(OUTPUT ${name}-${chip}.hsaco
        COMMAND ${GEMCUT_KERNEL_CLANG} -std=c++20 -O2 -Wall -ffp-contract=off
          -ffreestanding -fno-math-errno -fvisibility=hidden -nogpulib -nostdlib
          -I ${common}/kernels --target=amdgcn-amd-amdhsa -mcpu=${chip}
          ${source} -o ${name}-${chip}.hsaco
        DEPENDS ${source} ${headers}
        VERBATIM)
      target_sources(${target} PRIVATE ${name}-${chip}.hsaco)
    endforeach()
  endforeach()
endfunction()

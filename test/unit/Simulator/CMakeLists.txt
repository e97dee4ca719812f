gemcut_unit_test(Simulator GemcutSimulator Gemcut::LLVM)
target_compile_definitions(SimulatorTests PRIVATE
  GEMCUT_KERNELS="${CMAKE_CURRENT_BINARY_DIR}"
  GEMCUT_SHARED="${PROJECT_SOURCE_DIR}/../shared")
target_compile_options(SimulatorTests PRIVATE -ffp-contract=off)
target_precompile_headers(SimulatorTests PRIVATE <gmock/gmock.h> <random>)

# Each file of kernels/ becomes one code object for each family.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cc)
file(GLOB kernel_headers CONFIGURE_DEPENDS kernels/*.h)
foreach(source IN LISTS kernel_sources)
  cmake_path(GET source STEM name)
  foreach(chip gfx90a gfx942 gfx950 gfx1100 gfx1201)
    add_custom_command(OUTPUT ${name}-${chip}.hsaco
      COMMAND ${GEMCUT_KERNEL_CLANG} -std=c++20 -O2 -Wall -ffp-contract=off
        -ffreestanding -fno-math-errno -fvisibility=hidden -nogpulib -nostdlib
        --target=amdgcn-amd-amdhsa -mcpu=${chip} ${source}
        -o ${name}-${chip}.hsaco
      DEPENDS ${source} ${kernel_headers}
      VERBATIM)
    target_sources(SimulatorTests PRIVATE ${name}-${chip}.hsaco)
  endforeach()
endforeach()

# The simulator behind HIP's interface, as rocm{5,6,7}/lib/libamdhip64.so.N.

find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
find_library(HIP_LIBRARY amdhip64
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)
if(NOT HIP_INCLUDE_DIR OR NOT HIP_LIBRARY)
  message(WARNING "HIP is not installed, so the HIP path goes untested")
  return()
endif()

add_library(SimulatedHip SHARED library/SimulatedHip.cpp)
target_compile_definitions(SimulatedHip PUBLIC __HIP_PLATFORM_AMD__)
target_include_directories(SimulatedHip SYSTEM PUBLIC ${HIP_INCLUDE_DIR})
target_link_libraries(SimulatedHip PRIVATE GemcutSimulator)
# The program that loads it may hold a copy of LLVM too.
target_link_options(SimulatedHip PRIVATE -Wl,--exclude-libs,ALL)

add_custom_command(OUTPUT scale.hsaco
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang -O2 --target=amdgcn-amd-amdhsa
    -mcpu=gfx942 -nogpulib -cl-no-stdinc ${CMAKE_CURRENT_SOURCE_DIR}/scale.cl
    -o scale.hsaco
  DEPENDS scale.cl)

gemcut_unit_test(Hip libgemcut-runtime GemcutVendor GemcutVerify)
target_sources(HipTests PRIVATE scale.hsaco ../gpu/HostLaunchTest.cpp)
target_include_directories(HipTests PRIVATE
  ../unit/CAPI ../unit/Runtime ../unit/Support)
target_compile_definitions(HipTests PRIVATE
  GEMCUT_PROGRAM="$<TARGET_FILE:gemcut>"
  HIP_TEST_FOLDER="${CMAKE_CURRENT_BINARY_DIR}"
  HOST_HIP_LIBRARY="$<TARGET_FILE:Rocm6>" REAL_HIP_LIBRARY="${HIP_LIBRARY}")
add_dependencies(HipTests gemcut)

foreach(release 5 6 7)
  add_library(Rocm${release} SHARED library/Release.cpp)
  set_target_properties(Rocm${release} PROPERTIES
    OUTPUT_NAME amdhip64 SOVERSION ${release}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/rocm${release}/lib)
  target_compile_definitions(Rocm${release} PRIVATE ROCM_RELEASE=${release})
  # dlsym finds the common calls in this dependency.
  target_link_libraries(Rocm${release} PRIVATE -Wl,--no-as-needed SimulatedHip)
  add_dependencies(HipTests Rocm${release})

  add_test(NAME hip.rocm${release} COMMAND gemcut bench conv --n 2 --c 16 --k 24
    --input 9x7 --filter 3x3 --pad 1 --dir fwd,bwd-data,bwd-weight --device hip
    --time-budget 0)
  set_tests_properties(hip.rocm${release} PROPERTIES ENVIRONMENT
    "ROCM_PATH=${CMAKE_CURRENT_BINARY_DIR}/rocm${release};GEMCUT_HIP_LIBRARY=")
endforeach()

cmake_minimum_required(VERSION 3.20)
project(GemcutExample C)

find_package(Gemcut 0.1 REQUIRED)
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
find_library(HIP_LIBRARY amdhip64 REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)

add_executable(tune_and_launch tune_and_launch.c)
target_compile_definitions(tune_and_launch PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(tune_and_launch SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
target_link_libraries(tune_and_launch PRIVATE Gemcut::Compiler ${HIP_LIBRARY})

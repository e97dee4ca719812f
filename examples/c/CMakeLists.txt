cmake_minimum_required(VERSION 3.20)
project(GemcutExample C)

find_package(Gemcut 0.1 REQUIRED)
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
find_library(HIP_LIBRARY amdhip64 REQUIRED
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)

add_compile_definitions(__HIP_PLATFORM_AMD__)
include_directories(SYSTEM ${HIP_INCLUDE_DIR})

add_executable(tune_and_launch tune_and_launch.c)
target_link_libraries(tune_and_launch PRIVATE Gemcut::Compiler ${HIP_LIBRARY})

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Gemcut::Runtime ${HIP_LIBRARY})

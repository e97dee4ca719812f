# These tests skip where there is no NVIDIA GPU.
gemcut_unit_test(Gpu GemcutVendor GemcutVerify)
target_include_directories(GpuTests PRIVATE
  ../unit/Runtime ${PROJECT_SOURCE_DIR}/lib/Vendor)

add_test(NAME cuda.plain-kernels COMMAND GpuTests --gtest_filter=PlainKernel.*)
set_tests_properties(cuda.plain-kernels PROPERTIES ENVIRONMENT
  "GEMCUT_CUDA_LIBRARY=$<TARGET_FILE:CudaModel>;GEMCUT_REQUIRE_GPU=1")

# These tests skip where there is no NVIDIA GPU.
gemcut_unit_test(Gpu GemcutVendor GemcutVerify)
target_include_directories(GpuTests PRIVATE ../unit/Runtime)

gemcut_unit_test(Simulator GemcutSimulator)
target_compile_definitions(SimulatorTests PRIVATE
  GEMCUT_KERNELS="${CMAKE_CURRENT_BINARY_DIR}"
  GEMCUT_SHARED="${PROJECT_SOURCE_DIR}/../shared")

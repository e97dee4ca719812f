include(Kernels.cmake)

gemcut_unit_test(Simulator GemcutSimulator Gemcut::LLVM)
gemcut_add_test_kernels(SimulatorTests)
target_compile_options(SimulatorTests PRIVATE -ffp-contract=off)
target_precompile_headers(SimulatorTests PRIVATE <gmock/gmock.h> <random>)

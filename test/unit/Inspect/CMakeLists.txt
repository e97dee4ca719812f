include(../Simulator/Kernels.cmake)

gemcut_unit_test(Inspect GemcutInspect Gemcut::LLVM)
gemcut_add_test_kernels(InspectTests)

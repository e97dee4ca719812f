gemcut_unit_test(Runtime GemcutRuntime)
target_include_directories(RuntimeTests PRIVATE ../Support)

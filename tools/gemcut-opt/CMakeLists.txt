add_executable(gemcut-opt gemcut-opt.cpp)
target_link_libraries(gemcut-opt PRIVATE GemcutCompiler)

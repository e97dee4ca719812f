add_executable(gemcut-tblgen gemcut-tblgen.cpp)
target_compile_options(gemcut-tblgen PRIVATE -O0)
target_link_libraries(gemcut-tblgen PRIVATE Gemcut::LLVM)

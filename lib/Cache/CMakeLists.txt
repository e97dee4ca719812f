gemcut_library(Cache GemcutSupport)
target_link_libraries(GemcutCache PRIVATE Gemcut::LLVM)

gemcut_library(Target GemcutSupport Gemcut::MLIR)
target_include_directories(GemcutTarget PRIVATE ${PROJECT_BINARY_DIR}/include)
add_dependencies(GemcutTarget GemcutGenerated)

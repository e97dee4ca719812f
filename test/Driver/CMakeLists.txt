add_executable(faulty-gemcut FaultyGemcut.cpp)
set_target_properties(faulty-gemcut PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
target_link_libraries(faulty-gemcut PRIVATE GemcutDriver)

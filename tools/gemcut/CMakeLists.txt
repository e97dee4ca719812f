add_executable(gemcut gemcut.cpp)
target_link_libraries(gemcut PRIVATE GemcutDriver)

# The costs of the C API on the host. docs/c-api.md has the figures.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(IdleDriver MODULE IdleDriver.cpp)
set_target_properties(IdleDriver PROPERTIES OUTPUT_NAME idle-cuda)

add_executable(launch-overhead LaunchOverhead.cpp)
target_include_directories(launch-overhead PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_link_libraries(launch-overhead PRIVATE libgemcut-runtime GemcutRuntime)

add_executable(compile-time CompileTime.cpp)
target_link_libraries(compile-time PRIVATE libgemcut GemcutRuntime)

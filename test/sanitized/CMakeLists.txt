# The driver, around a copy of the compiler that is built with ASan and UBSan,
# and with the assertions of Gemcut, of MLIR's headers and of the C++ library.

include(CheckCXXSourceCompiles)
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function
  -fno-sanitize-recover=all)
list(JOIN sanitizers " " CMAKE_REQUIRED_FLAGS)
check_cxx_source_compiles("int main() {}" GEMCUT_HAS_SANITIZERS)
if(NOT GEMCUT_HAS_SANITIZERS)
  message(WARNING "The sanitizers are not installed, so the compiler is tested without")
  return()
endif()

add_library(SanitizedCompiler OBJECT)
# The linter sees these sources under their own libraries.
set_target_properties(SanitizedCompiler PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# Optimising would double the time to build it, and the test is short.
target_compile_options(SanitizedCompiler PRIVATE ${sanitizers} -O0 -UNDEBUG
  -D_GLIBCXX_ASSERTIONS -w
  $<$<CXX_COMPILER_ID:Clang>:-fsanitize-address-outline-instrumentation>)
target_link_libraries(SanitizedCompiler PRIVATE GemcutCompiler)
get_target_property(headers GemcutDialect PRECOMPILE_HEADERS)
target_precompile_headers(SanitizedCompiler PRIVATE ${headers})

# Adds the sources of `library`, and of those below it. The fuzzers already run
# the runtime's parsers and Support under the sanitizers.
function(sanitize library)
  get_target_property(done ${library} GEMCUT_IS_SANITIZED)
  if(done OR library MATCHES "^Gemcut(Runtime|Support)$")
    return()
  endif()
  set_target_properties(${library} PROPERTIES GEMCUT_IS_SANITIZED ON)
  get_target_property(folder ${library} SOURCE_DIR)
  get_target_property(sources ${library} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} is_generated)
    if(NOT is_generated)
      target_sources(SanitizedCompiler PRIVATE ${source})
    endif()
  endforeach()
  target_include_directories(SanitizedCompiler PRIVATE
    $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
  target_compile_definitions(SanitizedCompiler PRIVATE
    $<TARGET_PROPERTY:${library},COMPILE_DEFINITIONS>)
  get_target_property(below ${library} LINK_LIBRARIES)
  list(FILTER below INCLUDE REGEX "^Gemcut[A-Z]")
  foreach(next IN LISTS below)
    sanitize(${next})
  endforeach()
endfunction()
sanitize(GemcutCompiler)

# The objects come first, so the linker takes nothing in their place from the
# driver's libraries.
add_executable(sanitized-gemcut Main.cpp)
set_target_properties(sanitized-gemcut PROPERTIES EXPORT_COMPILE_COMMANDS OFF
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
target_link_libraries(sanitized-gemcut PRIVATE SanitizedCompiler GemcutDriver)
target_link_options(sanitized-gemcut PRIVATE ${sanitizers})

add_test(NAME sanitized.compiler COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run
  $<TARGET_FILE:sanitized-gemcut>)
set_tests_properties(sanitized.compiler PROPERTIES PROCESSORS 2)

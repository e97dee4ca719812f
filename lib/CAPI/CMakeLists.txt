# gemcut_c_library(name Target): libname.so, which hosts know as Gemcut::Target.
# It exports only the C API.
function(gemcut_c_library name target)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(lib${name} SHARED)
  set_target_properties(lib${name} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${target} LINK_DEPENDS ${exports}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  target_include_directories(lib${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  gemcut_link_portably(lib${name})
  target_link_options(lib${name} PRIVATE
    LINKER:--version-script=${exports},--build-id=sha1,--as-needed,-z,defs,-z,nodelete)
endfunction()

include_directories(${CMAKE_CURRENT_SOURCE_DIR})

file(GLOB sources CONFIGURE_DEPENDS Runtime/*.cpp)
add_library(GemcutCRuntime OBJECT ${sources})
target_compile_definitions(GemcutCRuntime PRIVATE GEMCUT_VERSION="${PROJECT_VERSION}")
target_link_libraries(GemcutCRuntime PUBLIC GemcutRuntime)
gemcut_c_library(gemcut-runtime Runtime)
target_link_libraries(libgemcut-runtime PRIVATE GemcutCRuntime)

file(GLOB sources CONFIGURE_DEPENDS Compiler/*.cpp)
gemcut_c_library(gemcut Compiler)
target_sources(libgemcut PRIVATE ${sources})
target_link_libraries(libgemcut PUBLIC libgemcut-runtime PRIVATE
  GemcutDriver GemcutProblemIR GemcutSimulator GemcutTune GemcutVerify)

# With a program's start-up code, the library is also its own worker process.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=Scrt1.o
  OUTPUT_VARIABLE start_up OUTPUT_STRIP_TRAILING_WHITESPACE)
target_link_options(libgemcut PRIVATE ${start_up} LINKER:--entry=_start)

# gemcut_c_library(Target NAME FOLDER DEPENDENCY...): libNAME.so, which exports
# only the C API. It holds its own C++ library, since a host may bring an older.
function(gemcut_c_library target name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${target} SHARED ${sources})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${folder} LINK_DEPENDS ${exports}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE -static-libstdc++
    LINKER:--version-script=${exports},--build-id=sha1,--as-needed,-z,defs,-z,nodelete)
  add_library(Gemcut::${folder} ALIAS ${target})
endfunction()

gemcut_c_library(libgemcut-runtime gemcut-runtime Runtime GemcutRuntime)
set_source_files_properties(Runtime/Status.cpp PROPERTIES
  COMPILE_DEFINITIONS GEMCUT_VERSION="${PROJECT_VERSION}")

gemcut_c_library(libgemcut gemcut Compiler
  GemcutCache GemcutCompiler GemcutSimulator GemcutTune GemcutVerify)
target_link_libraries(libgemcut PUBLIC libgemcut-runtime)

# With a program's start-up code, the library is also its own worker process.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=Scrt1.o
  OUTPUT_VARIABLE start_up OUTPUT_STRIP_TRAILING_WHITESPACE)
target_link_options(libgemcut PRIVATE ${start_up} LINKER:--entry=_start)

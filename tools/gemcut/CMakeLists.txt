include(Embed)
find_package(CLI11 REQUIRED CONFIG)

gemcut_library(Driver GemcutProblemIR GemcutInspect GemcutProblems
  GemcutRuntime GemcutSimulator GemcutTune GemcutVendor GemcutVerifyImport
  Gemcut::LLVM)
target_link_libraries(GemcutDriver PRIVATE CLI11::CLI11)
gemcut_embed(GemcutDriver reportFiles ${CMAKE_CURRENT_SOURCE_DIR}/Report/page.css
  ${CMAKE_CURRENT_SOURCE_DIR}/Report/sorting.js)

# CLI11 is slow to optimise, and runs once.
set_source_files_properties(CommandLine.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(CommandLine.cpp SelfTest.cpp PROPERTIES
  COMPILE_DEFINITIONS GEMCUT_VERSION="${PROJECT_VERSION}")

add_executable(gemcut main.c)
target_link_libraries(gemcut PRIVATE libgemcut)
# A build and the wheel have the libraries in ../lib.
file(RELATIVE_PATH installed_libraries
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gemcut PROPERTIES BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/${installed_libraries}")

# The program goes by its name, so a link will do for each other tool.
foreach(name gemcut-opt gemcut-ckprofiler)
  add_custom_target(${name} ALL
    COMMAND ${CMAKE_COMMAND} -E create_symlink gemcut ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  add_dependencies(${name} gemcut)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} TYPE BIN COMPONENT Tools)
endforeach()

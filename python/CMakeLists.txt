# What the wheel holds beside the Python sources. pip builds it through the top folder.
# Configured alone, this folder takes it from an earlier build instead.

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(GemcutPython NONE)
  find_program(CMAKE_STRIP NAMES llvm-strip-22 strip REQUIRED)
  set(GEMCUT_BUILD_DIR "" CACHE PATH "The folder of a build")
  add_custom_target(python-libraries)
else()
  set(GEMCUT_BUILD_DIR ${PROJECT_BINARY_DIR})
  add_custom_target(python-libraries DEPENDS gemcut)
endif()

foreach(file bin/gemcut lib/libgemcut.so lib/libgemcut-runtime.so)
  cmake_path(GET file PARENT_PATH folder)
  install(CODE "
    file(MAKE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/gemcut/${folder}\")
    execute_process(COMMAND_ERROR_IS_FATAL ANY
      COMMAND \"${CMAKE_STRIP}\" \"${GEMCUT_BUILD_DIR}/${file}\"
        -o \"\${CMAKE_INSTALL_PREFIX}/gemcut/${file}\")"
    COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
install(DIRECTORY ../include/gemcut-c DESTINATION gemcut/include
  COMPONENT python EXCLUDE_FROM_ALL)

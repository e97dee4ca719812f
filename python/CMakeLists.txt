# The libraries that go into the wheel. pip builds them through the top folder.
# Configured alone, this folder takes them from an earlier build instead.

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(GemcutPython NONE)
  find_program(CMAKE_STRIP NAMES llvm-strip-22 strip REQUIRED)
  set(GEMCUT_LIBRARY_DIR "" CACHE PATH "The lib folder of a build")
  add_custom_target(python-libraries)
else()
  set(GEMCUT_LIBRARY_DIR ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  add_custom_target(python-libraries DEPENDS libgemcut libgemcut-runtime)
endif()

# A wheel holds no links, so each library is there under this one name.
foreach(name libgemcut.so libgemcut-runtime.so)
  install(CODE "
    file(MAKE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/gemcut/lib\")
    execute_process(COMMAND_ERROR_IS_FATAL ANY
      COMMAND \"${CMAKE_STRIP}\" \"${GEMCUT_LIBRARY_DIR}/${name}\"
        -o \"\${CMAKE_INSTALL_PREFIX}/gemcut/lib/${name}\")"
    COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

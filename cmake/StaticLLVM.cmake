# Defines Gemcut::LLVM and Gemcut::MLIR over the static archives.
#
# Distributions' own CMake targets pull in libLLVM.so, which costs start-up time
# and ties the tools to the machine that built them. LLD resolves archives in
# any order and reads only the members that it needs.

find_package(MLIR CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Gemcut needs MLIR 22, with static libraries. "
    "`./dev needs` says what is missing, and where to get it.")
endif()

# manylinux promises zlib, but not zstd.
find_library(GEMCUT_ZSTD NAMES libzstd.a zstd REQUIRED)
file(GLOB llvm_archives
  ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libPolly*.a)
add_library(Gemcut::LLVM INTERFACE IMPORTED)
target_include_directories(Gemcut::LLVM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(Gemcut::LLVM INTERFACE
  ${llvm_archives} z ${GEMCUT_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB mlir_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a)
add_library(Gemcut::MLIR INTERFACE IMPORTED)
target_include_directories(Gemcut::MLIR INTERFACE ${MLIR_INCLUDE_DIRS})
target_link_libraries(Gemcut::MLIR INTERFACE ${mlir_archives}
  ${LLVM_LIBRARY_DIR}/liblldELF.a ${LLVM_LIBRARY_DIR}/liblldCommon.a
  Gemcut::LLVM)

# What `cmake --install` and CPack's Debian package hold.

install(TARGETS libgemcut-runtime libgemcut EXPORT Gemcut COMPONENT Libraries)

install(TARGETS gemcut gemcut-lsp-server COMPONENT Tools)
install(TARGETS GemcutPlugin DESTINATION ${CMAKE_INSTALL_LIBDIR}/gemcut COMPONENT Tools)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Development)
set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/gemcut)
install(DIRECTORY include/gemcut-c TYPE INCLUDE)
install(DIRECTORY docs DESTINATION ${documents})
install(DIRECTORY examples/c examples/mlir DESTINATION ${documents}/examples)
install(FILES README.md DESTINATION ${documents})
install(FILES LICENSE DESTINATION ${documents} RENAME copyright)

include(CMakePackageConfigHelpers)
set(version_file ${PROJECT_BINARY_DIR}/install/GemcutConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(EXPORT Gemcut NAMESPACE Gemcut:: FILE GemcutConfig.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Gemcut)
install(FILES ${version_file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Gemcut)

# Its paths are relative to the file, so that the installed tree may move.
function(gemcut_pkg_config name description requirement)
  file(RELATIVE_PATH headers
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(file ${PROJECT_BINARY_DIR}/install/${name}.pc)
  file(CONFIGURE OUTPUT ${file} @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Requires: @requirement@
Cflags: -I${includedir}
Libs: -L${libdir} -l@name@
]])
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(summary "Compiler of GEMM, convolution and attention kernels for AMD and NVIDIA GPUs")
gemcut_pkg_config(gemcut ${summary} gemcut-runtime)
gemcut_pkg_config(gemcut-runtime "Launcher of Gemcut's compiled plans" "")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Gemcut developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${summary})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "The gemcut command and the C libraries. LLVM is linked in, and HIP or the
CUDA driver is needed only to run kernels on a GPU.")
# HIP and the CUDA driver are opened at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34), libgcc-s1, zlib1g")
# The plugin for mlir-opt needs that program's libraries.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS mlir-22-tools)
# xz takes minutes.
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
include(CPack)

// What the dynamic loader knows of libgemcut.so.

#ifndef GEMCUT_LIB_CAPI_COMPILER_THISLIBRARY_H
#define GEMCUT_LIB_CAPI_COMPILER_THISLIBRARY_H

#include <string>

namespace gemcut::capi {

struct LibraryFacts {
  /// Absolute, and without links.
  std::string path;
  /// The linker's hash of the whole library, so of LLVM and the tunings too.
  std::string buildId;
  /// The dynamic loader's own file.
  std::string loader;
};

const LibraryFacts &thisLibrary();

} // namespace gemcut::capi

#endif // GEMCUT_LIB_CAPI_COMPILER_THISLIBRARY_H

#ifndef GEMCUT_SUPPORT_JSON_H
#define GEMCUT_SUPPORT_JSON_H

#include "llvm/Support/JSON.h"

namespace gemcut {

/// A user's text, with replacement characters where it is not UTF-8.
inline std::string toUtf8(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

} // namespace gemcut

#endif // GEMCUT_SUPPORT_JSON_H

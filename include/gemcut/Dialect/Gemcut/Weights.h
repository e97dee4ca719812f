// The attribute by which a module names a safetensors file with its resources.

#ifndef GEMCUT_DIALECT_GEMCUT_WEIGHTS_H
#define GEMCUT_DIALECT_GEMCUT_WEIGHTS_H

#include <string_view>

namespace gemcut::ir {

constexpr std::string_view weightsAttrName = "gemcut.weights";

/// If so, `source`, as text or bytecode, does not say all that is compiled.
inline bool mayNameWeightsFile(std::string_view source) {
  return source.find(weightsAttrName) != std::string_view::npos;
}

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_WEIGHTS_H

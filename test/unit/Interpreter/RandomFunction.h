#ifndef GEMCUT_TEST_INTERPRETER_RANDOMFUNCTION_H
#define GEMCUT_TEST_INTERPRETER_RANDOMFUNCTION_H

#include <cstdint>
#include <string>

namespace gemcut::test {

/// A small function of linalg and tensor ops: products, pooling and elementwise
/// work, with pads, slices, transposes and reshapes all around them.
std::string randomFunction(uint64_t seed);

} // namespace gemcut::test

#endif // GEMCUT_TEST_INTERPRETER_RANDOMFUNCTION_H

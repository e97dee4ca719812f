// Other tools' command lines, restated as Gemcut's flags. A flag that changes
// the mathematics is honoured or refused by name.

#ifndef GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H
#define GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H

#include "gemcut/Problems/Flags.h"

namespace gemcut {

/// From the words behind the program's name to the flags of a conv.
Flags translateMiopen(std::span<const std::string> words);

/// From the words behind the program's name to the flags of a gemm.
Flags translateHipblaslt(std::span<const std::string> words);

} // namespace gemcut

#endif // GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H

// The text at the foot of each help page.

#ifndef GEMCUT_LIB_DRIVER_EXAMPLES_H
#define GEMCUT_LIB_DRIVER_EXAMPLES_H

#include <string>

namespace gemcut::driver {

/// Of `command`, or of the program where that is empty.
std::string helpFooter(std::string_view command, bool takesProblems);

} // namespace gemcut::driver

#endif // GEMCUT_LIB_DRIVER_EXAMPLES_H

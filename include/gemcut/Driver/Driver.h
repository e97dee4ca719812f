// The gemcut command. docs/driver.md is its manual.

#ifndef GEMCUT_DRIVER_DRIVER_H
#define GEMCUT_DRIVER_DRIVER_H

namespace gemcut {

/// Returns the exit status. Under the name gemcut-opt it is that tool, so that
/// one copy of LLVM can serve both.
int runDriver(int argc, char **argv);

} // namespace gemcut

#endif // GEMCUT_DRIVER_DRIVER_H

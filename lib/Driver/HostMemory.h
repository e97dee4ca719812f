#ifndef GEMCUT_LIB_DRIVER_HOSTMEMORY_H
#define GEMCUT_LIB_DRIVER_HOSTMEMORY_H

namespace gemcut::driver {

/// Throws BadInput if this machine, or this container, has fewer `bytes` of
/// memory. Linux would grant them, and later kill the process.
void requireHostMemory(double bytes);

} // namespace gemcut::driver

#endif // GEMCUT_LIB_DRIVER_HOSTMEMORY_H

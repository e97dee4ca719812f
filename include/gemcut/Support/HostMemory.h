// A guard for the simulator's buffers, which lie in the host's memory.

#ifndef GEMCUT_SUPPORT_HOSTMEMORY_H
#define GEMCUT_SUPPORT_HOSTMEMORY_H

namespace gemcut {

/// Throws BadInput if this machine, or this container, has fewer `bytes` of
/// memory. Linux would grant them, and later kill the process.
void requireHostMemory(double bytes);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_HOSTMEMORY_H

#include "gemcut/Support/HostMemory.h"

#include "gemcut/Support/Text.h"

#include <cmath>
#include <fstream>
#include <unistd.h>

namespace gemcut {

static double hostBytes() {
  double bytes = 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char *path : {"/sys/fs/cgroup/memory.max",
                           "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    if (double limit = 0; std::ifstream(path) >> limit)
      bytes = std::min(bytes, limit);
  return bytes;
}

static double gibibytes(double bytes) {
  return std::round(bytes / 0x1p30 * 10) / 10;
}

void requireHostMemory(double bytes) {
  static const double available = hostBytes();
  if (bytes > available)
    throwBadInput("the problem does not fit in memory: the simulator needs "
                  "about ",
                  gibibytes(bytes), " GiB, and this machine has ",
                  gibibytes(available));
}

} // namespace gemcut

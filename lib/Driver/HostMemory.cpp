#include "HostMemory.h"

#include "Figures.h"
#include "gemcut/Support/Text.h"

#include <fstream>
#include <unistd.h>

namespace gemcut::driver {

static double hostBytes() {
  double bytes = 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char *path : {"/sys/fs/cgroup/memory.max",
                           "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    if (double limit = 0; std::ifstream(path) >> limit)
      bytes = std::min(bytes, limit);
  return bytes;
}

void requireHostMemory(double bytes) {
  static const double available = hostBytes();
  if (bytes > available)
    throwBadInput("the problem does not fit in memory: the simulator needs "
                  "about ",
                  fixed(bytes / 0x1p30, 1), " GiB, and this machine has ",
                  fixed(available / 0x1p30, 1));
}

} // namespace gemcut::driver

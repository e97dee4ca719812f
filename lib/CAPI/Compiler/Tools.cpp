// The entry point of the gemcut command, under any of its names.

#include "gemcut/Driver/Driver.h"

extern "C" int gemcutPrivateMain(int argc, char **argv) {
  return gemcut::runDriver(argc, argv);
}

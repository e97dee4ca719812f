// LLVM and the C++ library call arc4random, which came with glibc 2.36. With a
// private one, the libraries also load on 2.34, as in RHEL 9.

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

uint32_t arc4random(void) {
  uint32_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0)
    abort();
  return bits;
}

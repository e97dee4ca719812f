// The devices of the simulated HIP library.

#ifndef GEMCUT_TEST_HIP_SIMULATEDHIP_H
#define GEMCUT_TEST_HIP_SIMULATEDHIP_H

#include <array>
#include <hip/hip_runtime_api.h>

/// As HIP spells them, by ordinal.
inline constexpr std::array simulatedChips = {"gfx942:sramecc+:xnack-",
                                              "gfx1100"};

#endif // GEMCUT_TEST_HIP_SIMULATEDHIP_H

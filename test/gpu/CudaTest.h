// The base of tests that need an NVIDIA GPU.

#ifndef GEMCUT_TEST_GPU_CUDATEST_H
#define GEMCUT_TEST_GPU_CUDATEST_H

#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Runtime/Gpu.h"
#include "gemcut/Support/Error.h"

#include <cstdlib>
#include <gtest/gtest.h>

namespace gemcut {

/// Skips without a GPU, or fails where GEMCUT_REQUIRE_GPU is set.
class CudaTest : public testing::Test {
protected:
  void SetUp() override {
    try {
      // One context for all tests, since each takes a while to create.
      static Gpu *shared = openCudaDevice().release();
      gpu = shared;
    } catch (const Error &error) {
      ASSERT_FALSE(std::getenv("GEMCUT_REQUIRE_GPU")) << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  Gpu *gpu = nullptr;
};

} // namespace gemcut

#endif // GEMCUT_TEST_GPU_CUDATEST_H

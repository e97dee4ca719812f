// Opens the functional model of an H100 as a GPU.

#ifndef GEMCUT_TEST_CUDA_CUDAMODEL_H
#define GEMCUT_TEST_CUDA_CUDAMODEL_H

#include "gemcut/Runtime/Gpu.h"

#include <cstdlib>

namespace gemcut {

inline std::unique_ptr<Gpu> openCudaModel() {
  setenv("GEMCUT_CUDA_LIBRARY", GEMCUT_CUDA_MODEL, 1);
  return openCudaDevice();
}

} // namespace gemcut

#endif // GEMCUT_TEST_CUDA_CUDAMODEL_H

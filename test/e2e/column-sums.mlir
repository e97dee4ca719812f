// Behind wgmma, the warps of a group join their sums of columns in shared memory.

// DEFINE: %{run} = env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --split-k 1
// RUN: %{run} --schedule tile=128x128x64,waves=1x1,teams=2
// RUN: %{run} --schedule tile=256x128x64,waves=2x1
// RUN: %{run} --schedule tile=128x208x64,waves=2x1
// RUN: %{run} --schedule tile=64x128x64,waves=1x2
// RUN: %{run} --schedule tile=128x64x64,waves=2x1,kcluster=2
// RUN: gemcut run %s --target gfx942,gfx1100 --device sim

// RUN: gemcut compile %s --only narrow --target sm_90 --emit scheduled \
// RUN:   --schedule tile=128x128x64,waves=1x1,teams=2,split=1 | FileCheck %s
// CHECK: folds [#gemcut.fold<add, [1, 128, 1]>, #gemcut.fold<add, [1, 128, 1]>, #gemcut.fold<max, [1, 128, 128]>]

func.func @narrow(%a: tensor<300x128xf16>, %b: tensor<264x128xf16>) -> (tensor<300x264xf16>, tensor<264xf32>, tensor<264xf32>, tensor<f32>) {
  %p = gemcut.gemm %a, %b transposed : tensor<300x128xf16>, tensor<264x128xf16> -> tensor<300x264xf32>
  %y = arith.truncf %p : tensor<300x264xf32> to tensor<300x264xf16>
  %q = arith.mulf %p, %p : tensor<300x264xf32>
  %z = arith.constant dense<0.0> : tensor<264xf32>
  %o = arith.constant dense<0.0> : tensor<f32>
  %s = linalg.reduce { arith.addf } ins(%p : tensor<300x264xf32>) outs(%z : tensor<264xf32>) dimensions = [0]
  %t = linalg.reduce { arith.addf } ins(%q : tensor<300x264xf32>) outs(%z : tensor<264xf32>) dimensions = [0]
  %u = linalg.reduce { arith.maximumf } ins(%p : tensor<300x264xf32>) outs(%o : tensor<f32>) dimensions = [0, 1]
  return %y, %s, %t, %u : tensor<300x264xf16>, tensor<264xf32>, tensor<264xf32>, tensor<f32>
}

func.func @wide(%a: tensor<512x128xf16>, %b: tensor<72x128xf16>) -> (tensor<512x72xf32>, tensor<72xf32>, tensor<72xf32>, tensor<f32>) {
  %p = gemcut.gemm %a, %b transposed : tensor<512x128xf16>, tensor<72x128xf16> -> tensor<512x72xf32>
  %q = arith.mulf %p, %p : tensor<512x72xf32>
  %z = arith.constant dense<0.0> : tensor<72xf32>
  %o = arith.constant dense<0.0> : tensor<f32>
  %s = linalg.reduce { arith.addf } ins(%p : tensor<512x72xf32>) outs(%z : tensor<72xf32>) dimensions = [0]
  %t = linalg.reduce { arith.addf } ins(%q : tensor<512x72xf32>) outs(%z : tensor<72xf32>) dimensions = [0]
  %u = linalg.reduce { arith.maximumf } ins(%p : tensor<512x72xf32>) outs(%o : tensor<f32>) dimensions = [0, 1]
  return %p, %s, %t, %u : tensor<512x72xf32>, tensor<72xf32>, tensor<72xf32>, tensor<f32>
}

// Each function of a file keeps the resources that it reads.

// RUN: gemcut run %s --target gfx942 --device sim | FileCheck %s
// CHECK: 2 passed, 0 failed, 0 refused

func.func @scale(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<w> : tensor<2xf32>
  %y = arith.mulf %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @shift(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<w> : tensor<2xf32>
  %y = arith.addf %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}

{-# dialect_resources: {builtin: {w: "0x040000000000004000004040"}} #-}

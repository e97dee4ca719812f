// RUN: gemcut-opt %s --gemcut-to-contraction --gemcut-fuse --gemcut-place-views --gemcut-fold-constants --gemcut-evaluate-constants | FileCheck %s
// RUN: gemcut run %s --device sim --target gfx942 --verify-each

// CHECK-LABEL: @roots
// CHECK: arith.constant dense_resource<[[ROOTS:.*]]> : tensor<2x2xf32>
// CHECK-NOT: math.sqrt
// CHECK: gemcut.contract
// CHECK-NOT: gemcut.contract
// 1, 2, 3 and 4, behind their alignment:
// CHECK: [[ROOTS]]: "0x{{.*}}0000803F000000400000404000008040"
func.func @roots(%x: tensor<30x2xf32>) -> tensor<30x2xf32> {
  %squares = arith.constant dense_resource<squares> : tensor<2x2xf32>
  %roots = math.sqrt %squares : tensor<2x2xf32>
  %y = gemcut.gemm %x, %roots : tensor<30x2xf32>, tensor<2x2xf32> -> tensor<30x2xf32>
  return %y : tensor<30x2xf32>
}

{-# dialect_resources: {builtin: {squares: "0x040000000000803F000080400000104100008041"}} #-}

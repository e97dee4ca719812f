// RUN: gemcut-opt %s --gemcut-choose-layouts | FileCheck %s
// RUN: gemcut run %s --device sim --target gfx942 --verify-each

// CHECK-LABEL: @two
// CHECK: arith.maximumf {{.*}} : f32
// CHECK: } -> tensor<2x5x6x16xf32>
// CHECK: tensor.pad
// CHECK: to tensor<2x7x8x16xf32>
// CHECK: linalg.transpose {{.*}} outs({{.*}} : tensor<2x4x5x6xf32>)
func.func @two(%x: tensor<2x8x7x8xf32>, %v: tensor<16x8x3x3xf32>, %w: tensor<4x16x3x3xf32>) -> tensor<2x4x5x6xf32> {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<2x16x5x6xf32>
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %v : tensor<2x8x7x8xf32>, tensor<16x8x3x3xf32>) outs(%zeros : tensor<2x16x5x6xf32>) -> tensor<2x16x5x6xf32>
  %e = tensor.empty() : tensor<2x16x5x6xf32>
  %1 = linalg.max ins(%0, %zeros : tensor<2x16x5x6xf32>, tensor<2x16x5x6xf32>) outs(%e : tensor<2x16x5x6xf32>) -> tensor<2x16x5x6xf32>
  %2 = tensor.pad %1 low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<2x16x5x6xf32> to tensor<2x16x7x8xf32>
  %init = arith.constant dense<0.0> : tensor<2x4x5x6xf32>
  %3 = linalg.conv_2d_nchw_fchw ins(%2, %w : tensor<2x16x7x8xf32>, tensor<4x16x3x3xf32>) outs(%init : tensor<2x4x5x6xf32>) -> tensor<2x4x5x6xf32>
  return %3 : tensor<2x4x5x6xf32>
}

// A single convolution is what its user asked for.
// CHECK-LABEL: @one
// CHECK-NOT: linalg.transpose
// CHECK: linalg.conv_2d_nchw_fchw
func.func @one(%x: tensor<2x8x7x8xf32>, %w: tensor<16x8x3x3xf32>) -> tensor<2x16x5x6xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x16x5x6xf32>
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<2x8x7x8xf32>, tensor<16x8x3x3xf32>) outs(%zeros : tensor<2x16x5x6xf32>) -> tensor<2x16x5x6xf32>
  return %0 : tensor<2x16x5x6xf32>
}

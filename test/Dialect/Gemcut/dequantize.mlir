// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction | FileCheck %s

// The last block of each side is partial, and the scales' view overhangs.
// CHECK-LABEL: @blocks
// CHECK: gemcut.prologue %arg1 with(%arg2, %arg3
// CHECK: arith.uitofp %{{.*}} : i4 to f32
// CHECK: arith.subf
// CHECK: arith.mulf
// CHECK: arith.truncf %{{.*}} : f32 to f16
// CHECK-NOT: gemcut.dequantize
func.func @blocks(%a: tensor<8x80xf16>, %q: tensor<80x24xui4>, %s: tensor<2x3xf16>, %z: tensor<2x3xui8>) -> tensor<8x24xf16> {
  %w = gemcut.dequantize %q transposed scales(%s : tensor<2x3xf16>) zeros(%z : tensor<2x3xui8>)
      block [16, 32] : tensor<80x24xui4> -> tensor<80x24xf16>
  %d = gemcut.gemm %a, %w : tensor<8x80xf16>, tensor<80x24xf16> -> tensor<8x24xf16>
  return %d : tensor<8x24xf16>
}

// -----

func.func @f(%q: tensor<24x80xi4>, %s: tensor<24x2xf32>) {
  // expected-error @+1 {{the number of columns of the scales is 2, but must be 3}}
  %w = gemcut.dequantize %q scales(%s : tensor<24x2xf32>) block [1, 32] : tensor<24x80xi4> -> tensor<24x80xf16>
  return
}

// -----

func.func @f(%q: tensor<24x80xi4>, %z: tensor<24xi8>) {
  // expected-error @+1 {{the rank of the zero points is 1, but must be 2}}
  %w = gemcut.dequantize %q zeros(%z : tensor<24xi8>) block [1, 80] : tensor<24x80xi4> -> tensor<24x80xf16>
  return
}

// -----

func.func @f(%q: tensor<24x80xf32>) {
  // expected-error @+1 {{the codes must be integers or floats of up to 16 bits}}
  %w = gemcut.dequantize %q : tensor<24x80xf32> -> tensor<24x80xf32>
  return
}

// -----

func.func @f(%q: tensor<24x80xi4>) {
  // expected-error @+1 {{the result must have the shape and the strides of the codes}}
  %w = gemcut.dequantize %q : tensor<24x80xi4> -> tensor<80x24xf16>
  return
}

// -----

func.func @f(%q: tensor<24x80xi4>) -> tensor<24x80xf16> {
  // expected-error @+1 {{can only give the a or b of a gemcut.gemm}}
  %w = gemcut.dequantize %q : tensor<24x80xi4> -> tensor<24x80xf16>
  return %w : tensor<24x80xf16>
}

// -----

func.func @f(%q: tensor<24x80xi8>, %s: tensor<24x1xf32>) {
  // expected-error @+1 {{a result of i32 needs 8-bit integer codes, integer zero points, and no scales}}
  %w = gemcut.dequantize %q scales(%s : tensor<24x1xf32>) block [1, 80] : tensor<24x80xi8> -> tensor<24x80xi32>
  return
}

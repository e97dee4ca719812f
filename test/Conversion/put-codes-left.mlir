// DEFINE: %{run} = gemcut-opt %s --gemcut-to-contraction --gemcut-put-codes-left
// RUN: %{run}=target=sm_90 | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: %{run}=target=gfx942 | FileCheck %s --check-prefixes=CHECK,AMD

// CHECK-LABEL: @along_k
// CHECK: %[[W:.*]] = gemcut.prologue
// HOPPER: gemcut.contract(%[[W]], %arg0
// AMD: gemcut.contract(%arg0, %[[W]]
func.func @along_k(%a: tensor<8x128xf16>, %q: tensor<24x128xi4>) -> tensor<8x24xf16> {
  %w = gemcut.dequantize %q : tensor<24x128xi4> -> tensor<24x128xf16>
  %d = gemcut.gemm %a, %w transposed : tensor<8x128xf16>, tensor<24x128xf16> -> tensor<8x24xf16>
  return %d : tensor<8x24xf16>
}

// CHECK-LABEL: @along_n
// CHECK: %[[W:.*]] = gemcut.prologue
// CHECK: gemcut.contract(%arg0, %[[W]]
func.func @along_n(%a: tensor<8x128xf16>, %q: tensor<128x64xi4>) -> tensor<8x64xf16> {
  %w = gemcut.dequantize %q : tensor<128x64xi4> -> tensor<128x64xf16>
  %d = gemcut.gemm %a, %w : tensor<8x128xf16>, tensor<128x64xf16> -> tensor<8x64xf16>
  return %d : tensor<8x64xf16>
}

// CHECK-LABEL: @eight_bits
// HOPPER: gemcut.contract(%arg1, %arg0
// AMD: gemcut.contract(%arg0, %arg1
func.func @eight_bits(%a: tensor<8x128xbf16>, %b: tensor<24x128xf8E4M3FN>) -> tensor<8x24xbf16> {
  %d = gemcut.gemm %a, %b transposed : tensor<8x128xbf16>, tensor<24x128xf8E4M3FN> -> tensor<8x24xbf16>
  return %d : tensor<8x24xbf16>
}

// CHECK-LABEL: @ragged
// HOPPER: gemcut.contract(%arg1, %arg0 {{.*}} limits ragged_n
// AMD: gemcut.contract(%arg0, %arg1 {{.*}} limits ragged{{ }}
func.func @ragged(%a: tensor<8x128xbf16>, %b: tensor<2x24x128xf8E4M3FN>, %sizes: tensor<2xi32>) -> tensor<8x24xbf16> {
  %d = gemcut.gemm %a, %b transposed sizes(%sizes : tensor<2xi32>) limits ragged
      : tensor<8x128xbf16>, tensor<2x24x128xf8E4M3FN> -> tensor<8x24xbf16>
  return %d : tensor<8x24xbf16>
}

// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction \
// RUN:   --mlir-print-local-scope | FileCheck %s
// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction=any-size \
// RUN:   | FileCheck %s --check-prefix=ANY
// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-compile=target=sm_90 \
// RUN:   | gemcut-opt --split-input-file | FileCheck %s --check-prefix=LAUNCH

// m is 257, and k is 8 * 263 since its hint is a multiple of 16 bytes.
// CHECK: assumptions = ["s1 % 8 == 0"], hints = array<i64: 100, 64, 64>, primes = array<i64: 257, 263>
// CHECK-SAME: requirements = ["1 <= s0", "1 <= s1", "s2 == s1"], values = ["s0", "s1 / 8"]
// CHECK: gemcut.contract(%arg0, %arg1 : tensor<257x2104xf16>, tensor<2104x64xf16>)
// ANY: any_size, assumptions = [], {{.*}} values = ["s0", "s1"]
// Each launch says whether it runs for long, and trims its boxes to a short matrix.
// LAUNCH: formulas {"arguments[3].value" = "372 <= (s1 / 8 * 8 + 63) / 64 * ({{.*}} / 132)"
// LAUNCH-SAME: "arguments[5].value" = "s1 / 8"
// LAUNCH-SAME: "arguments[6].value" = "min((s0 + 7) / 8 * 8, 64) * 128"
// LAUNCH-SAME: "arguments[8].box[1]" = "min((s0 + 7) / 8 * 8, 64)"
// LAUNCH-SAME: "arguments[8].byte_strides[0]" = "s1 / 8 * 16"
// LAUNCH-SAME: "grid[0]" = "min(
// LAUNCH: gpu.binary {{.*}}griddepcontrol.launch_dependents
func.func @gemm(%a: tensor<?x?xf16> {gemcut.hint = array<i64: 100, 64>}, %b: tensor<?x64xf16>) -> tensor<?x64xf16> {
  %d = gemcut.gemm %a, %b : tensor<?x?xf16>, tensor<?x64xf16> -> tensor<?x64xf16>
  return %d : tensor<?x64xf16>
}

// -----

// The stand-in avoids the static 514, and the window's axis is open.
// CHECK: primes = array<i64: 263, 269>
// CHECK-SAME: values = ["s0", "(s0 - 1) / 2 + 1"]
// CHECK: bounds [514, 263, 16], strides [4208, 16, 1] open [1], align 16
// LAUNCH: im2col.pixels" = "min({{.*}}im2col.upper_corner[0]
!x = tensor<514x?x16xf16>
func.func @conv(%x: !x, %w: tensor<16x3x16xf16>) -> !x {
  %y = gemcut.conv fwd %x, %w layout "nwc", "kwc", "nwk" stride [2] pad [1] : !x, tensor<16x3x16xf16> -> !x
  return %y : !x
}

// -----

// The image is the smallest that gives y, and each stride phase has a stand-in for its extent.
// CHECK: values = ["s0", "s0 * 2 - 1", "max((s0 * 2 - 1) / 2, 1)", "(s0 * 2 - 1 + 1) / 2"]
// CHECK-COUNT-2: gemcut.contract
!x = tensor<1x?x32xf16>
func.func @phases(%y: !x, %w: tensor<32x3x32xf16>) -> !x {
  %x = gemcut.conv bwd_data %y, %w layout "nwc", "kwc", "nwk" stride [2] pad [1] : !x, tensor<32x3x32xf16> -> !x
  return %x : !x
}

// -----

!x = tensor<1x8x?xf16>
func.func @f(%x: !x, %w: tensor<8x1x8xf16>) -> tensor<1x8x8xf16> {
  // expected-error @+1 {{only the images' number and size may be dynamic}}
  %y = gemcut.conv fwd %x, %w layout "nwc", "kwc", "nwk" : !x, tensor<8x1x8xf16> -> tensor<1x8x8xf16>
  return %y : tensor<1x8x8xf16>
}

// -----

func.func @f(%x: tensor<?xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{a slice must take a dynamic dimension whole}}
  %0 = tensor.extract_slice %x[0] [4] [1] : tensor<?xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{a dynamic size may only give tensors their shapes}}
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %whole = arith.index_cast %n : index to i32
  %real = arith.sitofp %whole : i32 to f32
  %0 = linalg.fill ins(%real : f32) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// expected-error @+1 {{gemcut.hint must be an array<i64> with a size from 1 to 2^30 for each dimension}}
func.func @f(%x: tensor<?xf32> {gemcut.hint = array<i64: 0>}) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @+1 {{must have primes above 256}}
module attributes {gemcut.stand_ins = {primes = array<i64: 2>}} {}

// -----

func.func @f(%x: tensor<?xf32>) -> tensor<512xf32> {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %rest = affine.apply affine_map<()[n] -> (512 - n)>()[%n]
  // expected-error @+1 {{it pads a dynamic dimension up to a static size}}
  %0 = tensor.pad %x low[0] high[%rest] {
  ^bb0(%i: index):
    tensor.yield %z : f32
  } : tensor<?xf32> to tensor<512xf32>
  return %0 : tensor<512xf32>
}

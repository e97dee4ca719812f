// Constant tensors whose elements differ travel with the plan.

// RUN: gemcut run %s --device sim --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 --verify-each | FileCheck %s
// CHECK: 25 passed, 0 failed, 0 refused
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_80,sm_90 --device cuda
// RUN: gemcut run %s --device sim --target gfx942 --only any_rows --sizes 5

// RUN: rm -rf %t && gemcut compile %s --only any_rows --target gfx942 -o %t
// RUN: %python -c "import json, numpy as n; file = open('%t/weights.safetensors', 'rb'); \
// RUN:   header = json.loads(file.read(int.from_bytes(file.read(8), 'little'))); \
// RUN:   assert list(n.frombuffer(file.read(16), 'f2')) == [1, 2, 3, 4, -5, 6, -7, 8]"

func.func @per_channel(%x: tensor<2x9x9x32xi8>, %w: tensor<8x3x3x32xi8> {gemcut.constant}) -> tensor<2x9x9x8xi8> {
  %zx = "tosa.const"() <{values = dense<-7> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %b = "tosa.const"() <{values = dense<[900, -7000, 3, 40000, 5, -60000, 7, 8]> : tensor<8xi32>}> : () -> tensor<8xi32>
  %sums = tosa.conv2d %x, %w, %b, %zx, %zw {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<2x9x9x32xi8>, tensor<8x3x3x32xi8>, tensor<8xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x9x9x8xi32>
  %multipliers = "tosa.const"() <{values = dense<[1100000000, 1200000000, 1300000000, 1400000000, 1500000000, 1600000000,
      1700000000, 1800000000]> : tensor<8xi32>}> : () -> tensor<8xi32>
  %shifts = "tosa.const"() <{values = dense<[41, 42, 40, 43, 41, 44, 42, 40]> : tensor<8xi8>}> : () -> tensor<8xi8>
  %none = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %y = tosa.rescale %sums, %multipliers, %shifts, %none, %zx {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false}
      : (tensor<2x9x9x8xi32>, tensor<8xi32>, tensor<8xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x9x9x8xi8>
  return %y : tensor<2x9x9x8xi8>
}

func.func @any_rows(%a: tensor<?x4xf16>) -> tensor<?x2xf16> {
  %b = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [-5.0, 6.0, -7.0, 8.0]]> : tensor<2x4xf16>
  %d = gemcut.gemm %a, %b transposed : tensor<?x4xf16>, tensor<2x4xf16> -> tensor<?x2xf16>
  return %d : tensor<?x2xf16>
}

func.func @packed(%a: tensor<5x4xf16>) -> tensor<5x2xf16> {
  %codes = arith.constant dense<[[1, -8, 7, 0], [-1, 2, -3, 4]]> : tensor<2x4xi4>
  %scales = arith.constant dense<[[0.5, 3.0], [0.25, -2.0]]> : tensor<2x2xf32>
  %b = gemcut.dequantize %codes scales(%scales : tensor<2x2xf32>) block [1, 2] : tensor<2x4xi4> -> tensor<2x4xf16>
  %d = gemcut.gemm %a, %b transposed : tensor<5x4xf16>, tensor<2x4xf16> -> tensor<5x2xf16>
  return %d : tensor<5x2xf16>
}

// A second run must find the constant as it was.
!v = tensor<3xf32>
func.func @updated(%a: tensor<3x7xf32>, %x: tensor<7xf32>, %part: tensor<1xf32>) -> (!v, !v) {
  %start = arith.constant dense<[1.0, 2.0, 3.0]> : !v
  %sum = linalg.matvec ins(%a, %x : tensor<3x7xf32>, tensor<7xf32>) outs(%start : !v) -> !v
  %patched = tensor.insert_slice %part into %start[1] [1] [1] : tensor<1xf32> into !v
  return %sum, %patched : !v, !v
}

func.func @returned(%a: !v) -> (!v, !v) {
  %table = arith.constant dense<[1.0, 2.0, 3.0]> : !v
  %sum = arith.addf %a, %table : !v
  return %sum, %table : !v, !v
}

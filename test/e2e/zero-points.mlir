// Integers with zero points, as exporters write them, reach the integer matrix instructions.

// RUN: gemcut run %s --device sim --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 --verify-each --json > %t
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_90 --device cuda --json >> %t
// RUN: FileCheck %s < %t
// CHECK-COUNT-18: mma={{[a-z0-9_]*_i8}}
// RUN: gemcut run %s --device sim --target gfx942 --only any_batch --sizes 3

func.func @requantized(%x: tensor<2x9x9x32xi8>, %w: tensor<24x3x3x32xi8> {gemcut.constant}, %b: tensor<24xi32> {gemcut.constant})
    -> tensor<2x9x9x24xi8> {
  %zx = "tosa.const"() <{values = dense<-7> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %sums = tosa.conv2d %x, %w, %b, %zx, %zw {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<2x9x9x32xi8>, tensor<24x3x3x32xi8>, tensor<24xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x9x9x24xi32>
  %multipliers = "tosa.const"() <{values = dense<1234567890> : tensor<24xi32>}> : () -> tensor<24xi32>
  %shifts = "tosa.const"() <{values = dense<41> : tensor<24xi8>}> : () -> tensor<24xi8>
  %none = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %y = tosa.rescale %sums, %multipliers, %shifts, %none, %zx {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = true, input_unsigned = false, output_unsigned = false}
      : (tensor<2x9x9x24xi32>, tensor<24xi32>, tensor<24xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<2x9x9x24xi8>
  return %y : tensor<2x9x9x24xi8>
}

#all = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
func.func @quantize_dequantize(%a: tensor<40x96xi8>, %b: tensor<24x96xi8>, %scales: tensor<24xf32>) -> tensor<40x24xf32> {
  %wide = arith.extui %a : tensor<40x96xi8> to tensor<40x96xi32>
  %zero = arith.constant dense<117> : tensor<40x96xi32>
  %centred = arith.subi %wide, %zero : tensor<40x96xi32>
  %real = arith.sitofp %centred : tensor<40x96xi32> to tensor<40x96xf32>
  %step = arith.constant dense<0.02> : tensor<40x96xf32>
  %x = arith.mulf %real, %step : tensor<40x96xf32>
  %init = tensor.empty() : tensor<24x96xf32>
  %w = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%b, %scales : tensor<24x96xi8>, tensor<24xf32>) outs(%init : tensor<24x96xf32>) {
  ^bb0(%code: i8, %scale: f32, %unused: f32):
    %float = arith.sitofp %code : i8 to f32
    %scaled = arith.mulf %float, %scale : f32
    linalg.yield %scaled : f32
  } -> tensor<24x96xf32>
  %d = gemcut.gemm %x, %w transposed : tensor<40x96xf32>, tensor<24x96xf32> -> tensor<40x24xf32>
  return %d : tensor<40x24xf32>
}

func.func @any_batch(%x: tensor<?x9x9x32xi8>, %w: tensor<24x3x3x32xi8> {gemcut.constant}, %b: tensor<24xi32>) -> tensor<?x9x9x24xi32> {
  %zx = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.conv2d %x, %w, %b, %zx, %zw {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<?x9x9x32xi8>, tensor<24x3x3x32xi8>, tensor<24xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x9x9x24xi32>
  return %y : tensor<?x9x9x24xi32>
}

// A mixture of experts, and the gathers that it is made of.

// RUN: gemcut run %s --device sim --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 --verify-each | FileCheck %s
// CHECK: 30 passed, 0 failed, 0 refused
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %s --target sm_80,sm_90 --device cuda
// RUN: gemcut run %s --device sim --target gfx942 --only any_rows --sizes 9,35

// The last gather can share the kernel of the GEMM before it.
// DEFINE: %{fused} = %s --only layer --schedule pairs=fused
// RUN: gemcut run %{fused} --device sim --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 --verify-each --json > %t
// RUN: env GEMCUT_CUDA_LIBRARY=%build/test/cuda/libcuda.so gemcut run %{fused} --target sm_80,sm_90 --device cuda --json >> %t
// RUN: FileCheck %s --check-prefix=LAUNCHES < %t
// LAUNCHES-COUNT-7: "kernels":{{ ?}}2,

!tokens = tensor<50x64xbf16>
!rows = tensor<100x64xbf16>
!up = tensor<4x96x64xbf16>
!down = tensor<4x64x96xbf16>
!sums = tensor<100x96xf32>
!hidden = tensor<100x96xbf16>
func.func @layer(%x: !tokens, %gate: !up, %up: !up, %down: !down, %tokens: tensor<100xi32>, %sizes: tensor<4xi32>,
                 %slots: tensor<50x2xi32>, %weights: tensor<50x2xf32>) -> !tokens {
  %rows = gemcut.gather %x[%tokens] : !tokens, tensor<100xi32> -> !rows
  %g = gemcut.gemm %rows, %gate transposed sizes(%sizes : tensor<4xi32>) limits ragged : !rows, !up -> !sums
  %u = gemcut.gemm %rows, %up transposed sizes(%sizes : tensor<4xi32>) limits ragged : !rows, !up -> !sums
  %one = arith.constant dense<1.0> : !sums
  %negated = arith.negf %g : !sums
  %power = math.exp %negated : !sums
  %divisor = arith.addf %power, %one : !sums
  %silu = arith.divf %g, %divisor : !sums
  %gated = arith.mulf %silu, %u : !sums
  %h = arith.truncf %gated : !sums to !hidden
  %y = gemcut.gemm %h, %down transposed sizes(%sizes : tensor<4xi32>) limits ragged : !hidden, !down -> !rows
  %out = gemcut.gather %y[%slots] weights(%weights : tensor<50x2xf32>) : !rows, tensor<50x2xi32> -> !tokens
  return %out : !tokens
}

func.func @odd_rows(%x: tensor<3x7x37xf16>, %b: tensor<37x20xf16>, %tokens: tensor<45xi32>) -> tensor<45x20xf32> {
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<3x7x37xf16> into tensor<21x37xf16>
  %rows = gemcut.gather %flat[%tokens] : tensor<21x37xf16>, tensor<45xi32> -> tensor<45x37xf16>
  %d = gemcut.gemm %rows, %b : tensor<45x37xf16>, tensor<37x20xf16> -> tensor<45x20xf32>
  return %d : tensor<45x20xf32>
}

func.func @few_rows(%x: tensor<30x512xi8>, %b: tensor<24x512xi8>, %tokens: tensor<2xi32>) -> tensor<2x24xi32> {
  %rows = gemcut.gather %x[%tokens] : tensor<30x512xi8>, tensor<2xi32> -> tensor<2x512xi8>
  %d = gemcut.gemm %rows, %b transposed : tensor<2x512xi8>, tensor<24x512xi8> -> tensor<2x24xi32>
  return %d : tensor<2x24xi32>
}

!codes = tensor<40x128xf8E4M3FN>
func.func @stored(%x: tensor<9x128xf8E4M3FN>, %s: tensor<9x1xf32>, %b: tensor<24x128xbf16>, %tokens: tensor<40xi32>)
    -> tensor<40x24xf32> {
  %codes = gemcut.gather %x[%tokens] : tensor<9x128xf8E4M3FN>, tensor<40xi32> -> !codes
  %scales = gemcut.gather %s[%tokens] : tensor<9x1xf32>, tensor<40xi32> -> tensor<40x1xf32>
  %rows = gemcut.dequantize %codes scales(%scales : tensor<40x1xf32>) block [1, 128] : !codes -> tensor<40x128xf32>
  %d = gemcut.gemm %rows, %b transposed : tensor<40x128xf32>, tensor<24x128xbf16> -> tensor<40x24xf32>
  return %d : tensor<40x24xf32>
}

!table = tensor<12x33xf32, #gemcut.strides<1, 12>>
func.func @bags(%x: !table, %slots: tensor<7x19xi32>, %residual: tensor<7x33xf32>) -> tensor<7x33xf32> {
  %sums = gemcut.gather %x[%slots] : !table, tensor<7x19xi32> -> tensor<7x33xf32>
  %out = arith.addf %sums, %residual : tensor<7x33xf32>
  return %out : tensor<7x33xf32>
}

func.func @any_rows(%x: tensor<?x64xf16> {gemcut.hint = array<i64: 20, 64>}, %tokens: tensor<?xi32> {gemcut.hint = array<i64: 48>},
                    %b: tensor<64x32xf16>) -> tensor<?x32xf16> {
  %rows = gemcut.gather %x[%tokens] : tensor<?x64xf16>, tensor<?xi32> -> tensor<?x64xf16>
  %d = gemcut.gemm %rows, %b : tensor<?x64xf16>, tensor<64x32xf16> -> tensor<?x32xf16>
  return %d : tensor<?x32xf16>
}

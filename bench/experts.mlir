// A mixture of experts at the size of decoding: 32 tokens, each for 2 of 16 experts.
// `--schedule pairs=apart` gives its last gather a kernel of its own.

!tokens = tensor<32x2048xbf16>
!rows = tensor<64x2048xbf16>
!up = tensor<16x1408x2048xbf16>
!down = tensor<16x2048x1408xbf16>
!sums = tensor<64x1408xf32>
!hidden = tensor<64x1408xbf16>
func.func @layer(%x: !tokens, %gate: !up, %up: !up, %down: !down, %tokens: tensor<64xi32>, %sizes: tensor<16xi32>,
                 %slots: tensor<32x2xi32>, %weights: tensor<32x2xf32>) -> !tokens {
  %rows = gemcut.gather %x[%tokens] : !tokens, tensor<64xi32> -> !rows
  %g = gemcut.gemm %rows, %gate transposed sizes(%sizes : tensor<16xi32>) limits ragged : !rows, !up -> !sums
  %u = gemcut.gemm %rows, %up transposed sizes(%sizes : tensor<16xi32>) limits ragged : !rows, !up -> !sums
  %one = arith.constant dense<1.0> : !sums
  %negated = arith.negf %g : !sums
  %power = math.exp %negated : !sums
  %divisor = arith.addf %power, %one : !sums
  %silu = arith.divf %g, %divisor : !sums
  %gated = arith.mulf %silu, %u : !sums
  %h = arith.truncf %gated : !sums to !hidden
  %y = gemcut.gemm %h, %down transposed sizes(%sizes : tensor<16xi32>) limits ragged : !hidden, !down -> !rows
  %out = gemcut.gather %y[%slots] weights(%weights : tensor<32x2xf32>) : !rows, tensor<32x2xi32> -> !tokens
  return %out : !tokens
}

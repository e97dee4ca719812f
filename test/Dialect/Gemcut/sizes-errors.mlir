// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: !a, %s: tensor<3xi32>) {
  // expected-error @+1 {{sizes and limits must come together}}
  %0 = gemcut.gemm %a, %b limits m : !a, !a -> !a
  return
}

// -----

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: !a, %s: tensor<2xi32>) {
  // expected-error @+1 {{the sizes must be 3 packed i32}}
  %0 = gemcut.gemm %a, %b sizes(%s : tensor<2xi32>) limits m : !a, !a -> !a
  return
}

// -----

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: tensor<4x8x8xf16>, %s: tensor<3xi32>) {
  // expected-error @+1 {{the sizes must be 4 packed i32}}
  %0 = gemcut.gemm %a, %b sizes(%s : tensor<3xi32>) limits ragged : !a, tensor<4x8x8xf16> -> !a
  return
}

// -----

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: !a, %s: tensor<3xi32>) {
  // expected-error @+1 {{ragged rows take no other limits}}
  %0 = gemcut.gemm %a, %b sizes(%s : tensor<3xi32>) limits "k|ragged" : !a, !a -> !a
  return
}

// -----

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: !a, %s: tensor<3xi32>) {
  // expected-error @+1 {{the rank of b is 2, but must be 3}}
  %0 = gemcut.gemm %a, %b sizes(%s : tensor<3xi32>) limits ragged : !a, !a -> !a
  return
}

// -----

!a = tensor<8x8xf16>
func.func @f(%a: !a, %b: tensor<0x8x8xf16>, %s: tensor<0xi32>) {
  // expected-error @+1 {{a ragged GEMM needs at least one matrix in b}}
  %0 = gemcut.gemm %a, %b sizes(%s : tensor<0xi32>) limits ragged : !a, tensor<0x8x8xf16> -> !a
  return
}

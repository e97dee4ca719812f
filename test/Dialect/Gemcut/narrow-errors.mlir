// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

!a = tensor<8x64xf4E2M1FN>
!s = tensor<8x3xf8E8M0FNU>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{the number of a's scales along k is 3, but must be 2}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x64xf4E2M1FN>
!s = tensor<2x8xf8E8M0FNU>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{the number of rows of a's scales is 2, but must be 8}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x64xf4E2M1FN>
!s = tensor<16xf8E8M0FNU>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{the rank of the scales of a is 1, but must be 2}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x64xf4E2M1FN>
!s = tensor<8x2xf32>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{the scales of a must be f8E8M0FNU}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x64xf4E2M1FN>
!s = tensor<8x2xf8E8M0FNU, #gemcut.strides<4, 1>>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{the scales of a must be packed}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x48xf4E2M1FN>
!s = tensor<8x2xf8E8M0FNU>
func.func @f(%a: !a, %s: !s) {
  // expected-error @+1 {{block scales need a k that is a multiple of 32, not 48}}
  %0 = gemcut.gemm %a scaled(%s : !s), %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x24xf6E2M3FN>
func.func @f(%a: !a) {
  // expected-error @+1 {{fp6 comes in packs of 16, which do not divide the length of a stored row of a = 24}}
  %0 = gemcut.gemm %a, %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x7xf4E2M1FN>
func.func @f(%a: !a) {
  // expected-error @+1 {{fp4 comes in packs of 2, which do not divide the length of a stored row of a = 7}}
  %0 = gemcut.gemm %a, %a transposed : !a, !a -> tensor<8x8xf16>
  return
}

// -----

!a = tensor<8x8xf4E2M1FN>
func.func @f(%a: !a) {
  // expected-error @+1 {{the output type cannot be fp4}}
  %0 = gemcut.gemm %a, %a : !a, !a -> !a
  return
}

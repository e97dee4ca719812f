// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

!x = tensor<4x8xf16>
func.func @f(%x: !x, %g: tensor<4xf16>) {
  // expected-error @+1 {{dimension 0 of gamma is 4, but must be 8}}
  %0:3 = gemcut.layer_norm %x gamma(%g : tensor<4xf16>) : !x -> !x, tensor<4xf32>, tensor<4xf32>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%x: !x, %g: tensor<8xf32>) {
  // expected-error @+1 {{gamma must hold f16}}
  %0:3 = gemcut.layer_norm %x gamma(%g : tensor<8xf32>) : !x -> !x, tensor<4xf32>, tensor<4xf32>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%x: !x, %g: tensor<8xf16>) {
  // expected-error @+1 {{the output must be packed}}
  %0:3 = gemcut.layer_norm %x gamma(%g : tensor<8xf16>) : !x -> tensor<4x8xf16, #gemcut.strides<9, 1>>, tensor<4xf32>, tensor<4xf32>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%x: !x, %g: tensor<8xf16>) {
  // expected-error @+1 {{mean must hold f32}}
  %0:3 = gemcut.layer_norm %x gamma(%g : tensor<8xf16>) : !x -> !x, tensor<4xf16>, tensor<4xf32>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%x: !x) {
  // expected-error @+1 {{the rank of the result is 0, but must be 1}}
  %0 = gemcut.amax %x : !x -> tensor<f32>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%a: !x, %b: tensor<3x7xf16>) {
  // expected-error @+1 {{the number of columns of matrix 1 is 7, but must be 8}}
  %0 = gemcut.khatri_rao %a, %b : !x, tensor<3x7xf16> -> tensor<12x8xf16>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f(%a: !x, %b: tensor<3x8xf16>) {
  // expected-error @+1 {{dimension 0 of the result is 7, but must be 12}}
  %0 = gemcut.khatri_rao %a, %b : !x, tensor<3x8xf16> -> tensor<7x8xf16>
  return
}

// -----

!x = tensor<4x8xf16>
func.func @f() {
  // expected-error @+1 {{needs at least one matrix}}
  %0 = "gemcut.khatri_rao"() : () -> !x
  return
}

// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-import-tosa \
// RUN:   | FileCheck %s --implicit-check-not='{{tosa\.|scf\.if}}'

// An output pad is a negative padding of the convolution whose gradient this is.
// CHECK-LABEL: @transposed
// CHECK: gemcut.conv bwd_data %arg0, %arg1 layout "nhwc", "chwk", "nhwk" stride [2, 3] pad [1, 0] pad_end [-1, 1]
// CHECK-SAME: -> tensor<1x9x13x6xf32>
// CHECK: arith.addf
// CHECK-NEXT: arith.truncf
!zero = tensor<1xf16>
func.func @transposed(%x: tensor<1x4x5x8xf16>, %w: tensor<6x3x2x8xf16>, %b: tensor<6xf16>) -> tensor<1x9x13x6xf16> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.transpose_conv2d %x, %w, %b, %zero, %zero
      {acc_type = f32, out_pad = array<i64: -1, 1, 0, -1>, stride = array<i64: 2, 3>}
      : (tensor<1x4x5x8xf16>, tensor<6x3x2x8xf16>, tensor<6xf16>, !zero, !zero) -> tensor<1x9x13x6xf16>
  return %0 : tensor<1x9x13x6xf16>
}

// -----

// CHECK-LABEL: @dynamic
// CHECK: linalg.generic {{.*}} ins(%arg0, %arg1 :
func.func @dynamic(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tosa.add %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

!x = tensor<1x1x1x1xi8>
func.func @f(%x: !x, %b: tensor<1xi32>, %zero: tensor<1xi8>) -> tensor<1x1x1x1xi32> {
  // expected-error @+1 {{its zero points must be 0}}
  %0 = tosa.transpose_conv2d %x, %x, %b, %zero, %zero
      {acc_type = i32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (!x, !x, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
  return %0 : tensor<1x1x1x1xi32>
}

// -----

// This looks like the branch with which upstream broadcasts a dynamic size.
!x = tensor<?xf32>
func.func @f(%x: !x) -> !x {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : !x
  %single = arith.cmpi eq, %n, %c1 : index
  // expected-error @+1 {{a plan has no control flow}}
  %0 = scf.if %single -> !x {
    %1 = tosa.exp %x : (!x) -> !x
    scf.yield %1 : !x
  } else {
    scf.yield %x : !x
  }
  return %0 : !x
}

// -----

!x = tensor<*xf32>
func.func @f(%x: !x, %zero: tensor<1xf32>) -> !x {
  // expected-error @+1 {{a tensor has no rank}}
  %0 = tosa.matmul %x, %x, %zero, %zero : (!x, !x, tensor<1xf32>, tensor<1xf32>) -> !x
  return %0 : !x
}

// RUN: gemcut-opt %s --split-input-file --verify-diagnostics --gemcut-to-contraction --gemcut-fuse

!v = tensor<4xf32>
func.func @f(%x: memref<4xf32>, %0: !v) -> !v {
  // expected-error @+1 {{cannot be fused: it must compute tensors}}
  linalg.abs ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return %0 : !v
}

// -----

!v = tensor<4xf32>
#i = affine_map<(i) -> (i)>
func.func @f(%x: !v) -> !v {
  // expected-error @+1 {{cannot be fused: it uses linalg.index}}
  %0 = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]} ins(%x : !v) outs(%x : !v) {
  ^bb0(%in: f32, %out: f32):
    %i = linalg.index 0 : index
    linalg.yield %in : f32
  } -> !v
  return %0 : !v
}

// -----

!v = tensor<4xf32>
#i = affine_map<(i) -> (i)>
func.func @f(%x: !v, %s: f32) -> !v {
  // expected-error @+1 {{cannot be fused: its body uses a value that is not a scalar constant}}
  %0 = linalg.generic {indexing_maps = [#i, #i], iterator_types = ["parallel"]} ins(%x : !v) outs(%x : !v) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %s : f32
  } -> !v
  return %0 : !v
}

// -----

!v = tensor<4xf32>
#i = affine_map<(i) -> (i)>
func.func @f(%x: !v) -> !v {
  // expected-error @+1 {{cannot be fused: an operand is neither permuted nor broadcast}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, #i], iterator_types = ["parallel"]} ins(%x : !v) outs(%x : !v) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !v
  return %0 : !v
}

// -----

!v = tensor<4xf32>
#i = affine_map<(i) -> (i)>
func.func @f(%x: !v) -> !v {
  // expected-error @+1 {{cannot be fused: it does not write each element once}}
  %0 = linalg.generic {indexing_maps = [#i, affine_map<(i) -> (0)>], iterator_types = ["parallel"]} ins(%x : !v) outs(%x : !v) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !v
  return %0 : !v
}

// -----

func.func @f(%x: tensor<4xi32>, %init: tensor<i32>) -> tensor<i32> {
  // expected-error @+1 {{cannot be fused: it reduces by something other than one sum}}
  %0 = linalg.reduce { arith.maxui } ins(%x : tensor<4xi32>) outs(%init : tensor<i32>) dimensions = [0]
  return %0 : tensor<i32>
}

// -----

func.func @f(%init: tensor<f32>) -> tensor<f32> {
  %x = arith.constant dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{cannot be fused: it reduces only constants}}
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<4xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

// -----

!v = tensor<4xf32>
func.func @f(%x: !v, %s: f32) -> !v {
  // expected-error @+1 {{cannot be fused: it reads 'f32', which is neither a tensor of known sizes nor a constant}}
  %0 = linalg.fill ins(%s : f32) outs(%x : !v) -> !v
  return %0 : !v
}

// -----

func.func @f(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @+1 {{has no instruction or approximation for 'f64'}}
  %0 = math.exp %x : tensor<4xf64>
  return %0 : tensor<4xf64>
}

// -----

!v = tensor<4xf32>
func.func @f(%x: !v) -> tensor<4xi1> {
  // expected-error @+1 {{cannot be fused: tensor<4xi1> must be stored, and no buffer holds such elements}}
  %0 = arith.cmpf uno, %x, %x : !v
  return %0 : tensor<4xi1>
}

// -----

!square = tensor<4x4xf32>
!shared = tensor<4x4xf32, #gemcut.strides<2, 1>>
func.func @f(%a: !square, %init: !shared) -> !shared {
  %sums = gemcut.gemm %a, %a : !square, !square -> !square
  // expected-error @+1 {{each stride must then step over all shorter dimensions}}
  %0 = linalg.abs ins(%sums : !square) outs(%init : !shared) -> !shared
  return %0 : !shared
}

// -----

!v = tensor<4xf32>
!square = tensor<4x4xf32>
func.func @f(%a: !square, %sizes: tensor<3xi32>, %init: !v) -> !v {
  %sums = gemcut.gemm %a, %a sizes(%sizes : tensor<3xi32>) limits m : !square, !square -> !square
  // expected-error @+1 {{cannot have reductions with sizes that are read on the device}}
  %0 = linalg.reduce { arith.addf } ins(%sums : !square) outs(%init : !v) dimensions = [0]
  return %0 : !v
}

// -----

#i = affine_map<(i) -> (i)>
!v = tensor<4xi32>
func.func @f(%x: !v) -> !v {
  %0 = linalg.generic {indexing_maps = [#i], iterator_types = ["parallel"]} outs(%x : !v) {
  ^bb0(%old: i32):
    // expected-error @+1 {{is not scalar arithmetic of one result, so it cannot be part of an epilogue}}
    %low, %high = arith.mulsi_extended %old, %old : i32
    linalg.yield %high : i32
  } -> !v
  return %0 : !v
}

// -----

#flat = #gemcut.view<[16] x [] x [], (i) -> (i), bounds [16], strides [1], align 16>
!square = tensor<4x4xf32>
func.func @f(%x: !square) -> !square {
  // expected-error @+1 {{the contraction's view does not follow the dimensions of its result}}
  %0 = gemcut.contract() via [] to [#flat] -> !square {
  ^bb0(%zero: f32):
    gemcut.yield %zero : f32
  }
  %1 = arith.addf %0, %x : !square
  return %1 : !square
}

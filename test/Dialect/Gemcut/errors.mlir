// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<8x4xf16>, %b: tensor<5x6xf16>) {
  // expected-error @+1 {{the k of b is 5, but must be 4}}
  %0 = gemcut.gemm %a, %b : tensor<8x4xf16>, tensor<5x6xf16> -> tensor<8x6xf16>
  return
}

// -----

func.func @f(%a: tensor<8x4xf16>, %b: tensor<4x6xf16>) {
  // expected-error @+1 {{the n of the result is 7, but must be 6}}
  %0 = gemcut.gemm %a, %b : tensor<8x4xf16>, tensor<4x6xf16> -> tensor<8x7xf16>
  return
}

// -----

func.func @f(%a: tensor<2x8x4xf16>, %b: tensor<3x4x6xf16>) {
  // expected-error @+1 {{the batch size of b is 3, but must be 2}}
  %0 = gemcut.gemm %a, %b : tensor<2x8x4xf16>, tensor<3x4x6xf16> -> tensor<2x8x6xf16>
  return
}

// -----

func.func @f(%a: tensor<4xf16>, %b: tensor<4xf16>) {
  // expected-error @+1 {{a must have rank 2, or rank 3 for a batch}}
  %0 = gemcut.gemm %a, %b : tensor<4xf16>, tensor<4xf16> -> tensor<4xf16>
  return
}

// -----

func.func @f(%a: tensor<?x4xf16>) {
  // expected-error @+1 {{must be tensor of known sizes, or buffer}}
  %0 = gemcut.prologue %a : tensor<?x4xf16> -> tensor<?x4xf16> {
  ^bb0(%element: f16):
    gemcut.yield %element : f16
  }
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xf16>) {
  // expected-error @+1 {{tf32 needs f32 operands}}
  %0 = gemcut.gemm %a, %b tf32 : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xf16>) {
  // expected-error @+1 {{in_place needs a c with the type of the result}}
  %0 = gemcut.gemm %a, %b in_place : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error @+1 {{c must have the element type of the result}}
  %0 = gemcut.gemm %a, %b plus %c : tensor<4x4xf16>, tensor<4x4xf16>, tensor<4x4xf32> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16, #gemcut.strides<8, 2>>, %b: tensor<4x4xf16>) {
  // expected-error @+1 {{the last dimension of a must have stride 1}}
  %0 = gemcut.gemm %a, %b : tensor<4x4xf16, #gemcut.strides<8, 2>>, tensor<4x4xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16, "sparse">, %b: tensor<4x4xf16>) {
  // expected-error @+1 {{encoding must be #gemcut.strides}}
  %0 = gemcut.gemm %a, %b : tensor<4x4xf16, "sparse">, tensor<4x4xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%a: tensor<4294967296x4294967296xf16>, %b: tensor<4294967296x4xf16>) {
  // expected-error @+1 {{overflows 64 bits}}
  %0 = gemcut.gemm %a, %b : tensor<4294967296x4294967296xf16>, tensor<4294967296x4xf16> -> tensor<4294967296x4xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{dimension h of y is 8, but must be 6}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk"
      : tensor<1x8x8x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x8x6x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x3xf16>) {
  // expected-error @+1 {{w's number of channels in a group is 3, but must be 4}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk"
      : tensor<1x8x8x4xf16>, tensor<2x3x3x3xf16> -> tensor<1x6x6x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x2x2x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{the filter does not fit}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk"
      : tensor<1x2x2x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x1x1x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{stride needs 2 values}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [1]
      : tensor<1x8x8x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x6x6x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{stride must be at least 1, not 0}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [0, 1]
      : tensor<1x8x8x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x6x6x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{the 3 groups must divide the 4 channels of x}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" groups 3
      : tensor<1x8x8x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x6x6x2xf16>
  return
}

// -----

func.func @f(%x: tensor<1x8x8x4xf16>, %w: tensor<2x3x3x4xf16>) {
  // expected-error @+1 {{the layout of w must order the letters 'kchw', not 'krsc'}}
  %0 = gemcut.conv fwd %x, %w layout "nhwc", "krsc", "nhwk"
      : tensor<1x8x8x4xf16>, tensor<2x3x3x4xf16> -> tensor<1x6x6x2xf16>
  return
}

// -----

// expected-error @+1 {{the map must be linear}}
#bad = #gemcut.view<[] x [4] x [], (i) -> (i mod 2), bounds [2], strides [1], align 16>

// -----

// expected-error @+1 {{the map needs one dimension for each extent}}
#bad = #gemcut.view<[] x [4] x [4], (i) -> (i), bounds [4], strides [1], align 16>

// -----

// expected-error @+1 {{each result of the map needs one bound and one stride}}
#bad = #gemcut.view<[] x [4] x [], (i) -> (i), bounds [4], strides [], align 16>

// -----

// expected-error @+1 {{the alignment must be a power of two}}
#bad = #gemcut.view<[] x [4] x [], (i) -> (i), bounds [4], strides [1], align 3>

// -----

// expected-error @+1 {{overflow 2^56}}
#bad = #gemcut.view<[] x [4] x [], (i) -> (i), bounds [4], strides [4611686018427387904], align 2>

// -----

// expected-error @+1 {{unknown schedule field 'tiles'}}
#bad = #gemcut.schedule<"tiles=1x1x1">

// -----

// expected-error @+1 {{schedule field 'tile' takes 3 numbers joined by 'x'}}
#bad = #gemcut.schedule<"tile=64x0x64">

// -----

// expected-error @+1 {{gemcut.alignment must be a power of two}}
func.func @f() attributes {gemcut.alignment = 12} {
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{has a view of 16 elements, which reaches past}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #view] to [#view] -> tensor<15xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{needs one view for each operand}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view] to [#view] -> tensor<16xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
#narrow = #gemcut.view<[] x [4] x [2], (i, j) -> (i, j), bounds [4, 2], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{needs operands with the same, non-zero k}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #narrow] to [#view] -> tensor<16xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
#narrow = #gemcut.view<[] x [4] x [2], (i, j) -> (i, j), bounds [4, 2], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{has an operand whose batch or rows do not match the result}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #view] to [#narrow] -> tensor<16xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{needs a result with one column to sum one operand}}
  %0 = gemcut.contract(%a : tensor<16xf32>) via [#view] to [#view] -> tensor<16xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{must write into a tensor of its result's type}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #view] to [#view] into(%a : tensor<16xf32>) -> tensor<4x4xf32> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{needs an epilogue that takes ('f32')}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #view] to [#view] -> tensor<16xf32> {
  ^bb0(%sum: f64):
    gemcut.yield %sum : f64
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f(%a: tensor<16xf32>) {
  // expected-error @+1 {{needs an epilogue that yields 'f16'}}
  %0 = gemcut.contract(%a, %a : tensor<16xf32>, tensor<16xf32>) via [#view, #view] to [#view] -> tensor<16xf16> {
  ^bb0(%sum: f32):
    gemcut.yield %sum : f32
  }
  return
}

// -----

#view = #gemcut.view<[] x [4] x [4], (i, j) -> (i, j), bounds [4, 4], strides [4, 1], align 16>
func.func @f() {
  %0 = gemcut.contract() via [] to [#view] -> tensor<16xf32> {
  ^bb0(%sum: f32):
    // expected-error @+1 {{is not scalar arithmetic}}
    %pair = vector.broadcast %sum : f32 to vector<2xf32>
    gemcut.yield %sum : f32
  }
  return
}

// -----

func.func @f(%codes: tensor<8x64xi4>) {
  // expected-error @+1 {{needs static shapes with the same number of bits}}
  %bytes = gemcut.reinterpret %codes : tensor<8x64xi4> -> tensor<512xi8>
  return
}

// -----

func.func @f(%codes: tensor<8x64xi8>) {
  // expected-error @+1 {{can only have integers of four bits interleaved}}
  %wide = gemcut.prologue %codes interleaved : tensor<8x64xi8> -> tensor<8x64xf16> {
  ^bb0(%code: i8):
    %half = arith.sitofp %code : i8 to f16
    gemcut.yield %half : f16
  }
  return
}

// -----

func.func @f(%a: tensor<8x4xf16>, %b: tensor<4x4xf16>, %sizes: tensor<1xi32>) {
  // expected-error @+1 {{only the rows of a GEMM can be ragged}}
  %d = gemcut.gemm %a, %b sizes(%sizes : tensor<1xi32>) limits ragged_n : tensor<8x4xf16>, tensor<4x4xf16> -> tensor<8x4xf16>
  return
}

// -----

// expected-error @+1 {{repeats must list other results whose stride is 0}}
#view = #gemcut.view<[] x [] x [4], (i) -> (i), bounds [4], strides [1] repeats [0], align 16>

// -----

func.func @f(%a: tensor<4xbf16>) {
  // expected-error @+1 {{must join three pieces of bf16 into an f32}}
  %0 = gemcut.prologue %a pieces : tensor<4xbf16> -> tensor<4xf32> {
  ^bb0(%piece: bf16):
    %wide = arith.extf %piece : bf16 to f32
    gemcut.yield %wide : f32
  }
  return
}

// -----

#v = #gemcut.view<[] x [] x [4], (d0) -> (d0), bounds [4], strides [1], align 16>
func.func @f() -> tensor<4xf32> {
  %0 = gemcut.contract() via [] to [#v] -> tensor<4xf32> {
  ^bb0(%sum: f32):
    %column = gemcut.column
    // expected-error @+1 {{must take the element of an epilogue operand}}
    %1 = gemcut.lookup %sum[%column] : f32
    gemcut.yield %1 : f32
  }
  return %0 : tensor<4xf32>
}

// Each function with dynamic sizes, at its hints, beside its static twin:
//
//     gemcut bench bench/dynamic.mlir --no-built-in-tables

!any = tensor<?x?xbf16>
!square = tensor<4096x4096xbf16>

func.func @any_gemm(%a: !any {gemcut.hint = array<i64: 4096, 4096>},
                    %b: !any {gemcut.hint = array<i64: 4096, 4096>}) -> !any {
  %d = gemcut.gemm %a, %b transposed : !any, !any -> !any
  return %d : !any
}
func.func @gemm(%a: !square, %b: !square) -> !square {
  %d = gemcut.gemm %a, %b transposed : !square, !square -> !square
  return %d : !square
}

!tokens = tensor<?x1024xf16>
!weights = tensor<1024x1024xf16>

func.func @any_linear(%a: !tokens {gemcut.hint = array<i64: 384, 1024>}, %b: !weights) -> !tokens {
  %d = gemcut.gemm %a, %b transposed : !tokens, !weights -> !tokens
  return %d : !tokens
}
func.func @linear(%a: tensor<384x1024xf16>, %b: !weights) -> tensor<384x1024xf16> {
  %d = gemcut.gemm %a, %b transposed : tensor<384x1024xf16>, !weights -> tensor<384x1024xf16>
  return %d : tensor<384x1024xf16>
}

!images = tensor<?x?x?x128xf16>
!filters = tensor<128x3x3x128xf16>
!large = tensor<64x56x56x128xf16>
!small = tensor<64x28x28x128xf16>

func.func @any_fwd(%x: !images {gemcut.hint = array<i64: 64, 28, 28, 128>}, %w: !filters) -> !images {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] : !images, !filters -> !images
  return %y : !images
}
func.func @fwd(%x: !small, %w: !filters) -> !small {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] : !small, !filters -> !small
  return %y : !small
}

func.func @any_bwd_weight(%y: !images, %x: !images {gemcut.hint = array<i64: 64, 56, 56, 128>}) -> !filters {
  %w = gemcut.conv bwd_weight %y, %x layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1]
      : !images, !images -> !filters
  return %w : !filters
}
func.func @bwd_weight(%y: !small, %x: !large) -> !filters {
  %w = gemcut.conv bwd_weight %y, %x layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1]
      : !small, !large -> !filters
  return %w : !filters
}

// Layers whose schedules have taps, repack, and joined phases.

!narrow = tensor<?x?x?x64xf16>
!hinted = tensor<64x56x56x64xf16>

func.func @any_halo(%x: !narrow {gemcut.hint = array<i64: 64, 56, 56, 64>}, %w: tensor<64x3x3x64xf16>) -> !narrow {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] : !narrow, tensor<64x3x3x64xf16> -> !narrow
  return %y : !narrow
}
func.func @halo(%x: !hinted, %w: tensor<64x3x3x64xf16>) -> !hinted {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" pad [1, 1] : !hinted, tensor<64x3x3x64xf16> -> !hinted
  return %y : !hinted
}

func.func @any_stem(%x: tensor<?x?x?x3xf16> {gemcut.hint = array<i64: 64, 224, 224, 3>}, %w: tensor<64x7x7x3xf16>) -> !narrow {
  %r = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [3, 3]
      : tensor<?x?x?x3xf16>, tensor<64x7x7x3xf16> -> !narrow
  return %r : !narrow
}
func.func @stem(%x: tensor<64x224x224x3xf16>, %w: tensor<64x7x7x3xf16>) -> tensor<64x112x112x64xf16> {
  %r = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [3, 3]
      : tensor<64x224x224x3xf16>, tensor<64x7x7x3xf16> -> tensor<64x112x112x64xf16>
  return %r : tensor<64x112x112x64xf16>
}

func.func @any_phases(%y: !images {gemcut.hint = array<i64: 64, 28, 28, 128>}, %w: !filters) -> !images {
  %r = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1] pad_end [0, 0] : !images, !filters -> !images
  return %r : !images
}
func.func @phases(%y: tensor<64x28x28x128xf16>, %w: tensor<128x3x3x128xf16>) -> tensor<64x56x56x128xf16> {
  %r = gemcut.conv bwd_data %y, %w layout "nhwc", "khwc", "nhwk" stride [2, 2] pad [1, 1]
      : tensor<64x28x28x128xf16>, tensor<128x3x3x128xf16> -> tensor<64x56x56x128xf16>
  return %r : tensor<64x56x56x128xf16>
}

func.func @any_unaligned(%a: tensor<?x?xf16> {gemcut.hint = array<i64: 4097, 4093>},
                         %b: tensor<?x?xf16> {gemcut.hint = array<i64: 4093, 4095>}) -> tensor<?x?xf16> {
  %d = gemcut.gemm %a, %b : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  return %d : tensor<?x?xf16>
}
func.func @unaligned(%a: tensor<4097x4093xf16>, %b: tensor<4093x4095xf16>) -> tensor<4097x4095xf16> {
  %d = gemcut.gemm %a, %b : tensor<4097x4093xf16>, tensor<4093x4095xf16> -> tensor<4097x4095xf16>
  return %d : tensor<4097x4095xf16>
}

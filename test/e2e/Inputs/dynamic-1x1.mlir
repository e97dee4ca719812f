!x = tensor<?x?x?x64xf16>
func.func @layer(%x: !x, %w: tensor<64x1x1x64xf16>) -> !x {
  %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk" : !x, tensor<64x1x1x64xf16> -> !x
  return %y : !x
}

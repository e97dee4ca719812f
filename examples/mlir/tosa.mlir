// A depthwise and a pointwise convolution with a residual, then pooling: three
// kernels.

!image = tensor<1x14x14x32xf16>
!bias = tensor<32xf16>
!zero = tensor<1xf16>

func.func @block(%x: !image, %depthwise: tensor<3x3x32x1xf16>, %pointwise: tensor<32x1x1x32xf16>,
                 %bias0: !bias, %bias1: !bias) -> tensor<1x7x7x32xf16> {
  %zero = "tosa.const"() {values = dense<0.0> : !zero} : () -> !zero
  %0 = tosa.depthwise_conv2d %x, %depthwise, %bias0, %zero, %zero
      {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!image, tensor<3x3x32x1xf16>, !bias, !zero, !zero) -> !image
  %1 = tosa.clamp %0 {min_val = 0.0 : f16, max_val = 6.0 : f16} : (!image) -> !image
  %2 = tosa.conv2d %1, %pointwise, %bias1, %zero, %zero
      {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (!image, tensor<32x1x1x32xf16>, !bias, !zero, !zero) -> !image
  %3 = tosa.add %2, %x : (!image, !image) -> !image
  %4 = tosa.max_pool2d %3 {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 1, 0, 1, 0>}
      : (!image) -> tensor<1x7x7x32xf16>
  return %4 : tensor<1x7x7x32xf16>
}

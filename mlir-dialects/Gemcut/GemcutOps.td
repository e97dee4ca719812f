#ifndef GEMCUT_OPS_TD
#define GEMCUT_OPS_TD

include "Gemcut/GemcutAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gemcut_Op<string mnemonic, list<Trait> traits = []>
    : Op<Gemcut_Dialect, mnemonic, traits>;

def Gemcut_Tensor : StaticShapeTensorOf<[F16, BF16, F32, F64, I8, I32]>;

def Gemcut_GemmOp : Gemcut_Op<"gemm", [Pure]> {
  let summary = "Matrix product";
  let description = [{
    Computes `alpha * a b + beta * c` on matrices, or on batches of them. A
    `transposed` operand has its last two dimensions swapped. `c` is not read
    where `beta` is zero, and with `in_place` the result takes its storage.
    `tf32` lets f32 operands be multiplied with a 10-bit mantissa.

    ```mlir
    %d = gemcut.gemm %a, %b transposed
        : tensor<512x64xf16>, tensor<256x64xf16> -> tensor<512x256xf16>
    %e = gemcut.gemm %a, %b transposed plus %c alpha 2.0 beta 0.5
        : tensor<512x64xf16>, tensor<256x64xf16>, tensor<512x256xf32>
        -> tensor<512x256xf32>
    ```
  }];
  let arguments = (ins
    Gemcut_Tensor:$a, Gemcut_Tensor:$b, Optional<Gemcut_Tensor>:$c,
    UnitAttr:$trans_a, UnitAttr:$trans_b,
    DefaultValuedAttr<F64Attr, "1.0">:$alpha,
    DefaultValuedAttr<F64Attr, "1.0">:$beta,
    UnitAttr:$in_place, UnitAttr:$tf32
  );
  let results = (outs Gemcut_Tensor:$result);
  let assemblyFormat = [{
    $a (`transposed` $trans_a^)? `,` $b (`transposed` $trans_b^)? (`plus` $c^)?
    oilist(`alpha` $alpha | `beta` $beta | `in_place` $in_place | `tf32` $tf32)
    attr-dict `:` type($a) `,` type($b) (`,` type($c)^)? `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The op as a problem. Throws Error where the op is not valid.
    ::gemcut::Problem describe();
  }];
}

def Gemcut_ConvOp : Gemcut_Op<"conv", [Pure]> {
  let summary = "Convolution, or one of its gradients";
  let description = [{
    Cross-correlates images `x` with filters `w` to give `y`, in one to three
    dimensions; `flip` mirrors the filter.

    | Direction | Operands | Result |
    |---|---|---|
    | `fwd` | x, w | y |
    | `bwd_data` | gradient of y, w | gradient of x |
    | `bwd_weight` | gradient of y, x | gradient of w |

    `layout` names the dimensions of x, w and y, in that order whatever the
    direction: `n` images, `c` input channels, `k` output channels, and `w`,
    `hw` or `dhw` for space. A tensor may have a dimension `g` of groups, and
    then counts its channels per group.

    ```mlir
    %y = gemcut.conv fwd %x, %w layout "nhwc", "khwc", "nhwk"
        stride [2, 2] pad [1, 1] pad_end [0, 0]
        : tensor<8x56x56x64xf16>, tensor<128x3x3x64xf16> -> tensor<8x28x28x128xf16>
    ```

    `stride` and `dilation` default to ones, `pad` to zeros and `pad_end` to
    `pad`.
  }];
  let arguments = (ins
    Gemcut_Direction:$direction, Gemcut_Tensor:$lhs, Gemcut_Tensor:$rhs,
    StrAttr:$x_layout, StrAttr:$w_layout, StrAttr:$y_layout,
    OptionalAttr<DenseI64ArrayAttr>:$stride,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    OptionalAttr<DenseI64ArrayAttr>:$pad,
    OptionalAttr<DenseI64ArrayAttr>:$pad_end,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$groups,
    UnitAttr:$flip, UnitAttr:$tf32
  );
  let results = (outs Gemcut_Tensor:$result);
  let assemblyFormat = [{
    $direction $lhs `,` $rhs `layout` $x_layout `,` $w_layout `,` $y_layout
    (`stride` $stride^)? (`dilation` $dilation^)? (`pad` $pad^)?
    (`pad_end` $pad_end^)? oilist(`groups` $groups | `flip` $flip | `tf32` $tf32)
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The op as a problem. Throws Error where the op is not valid.
    ::gemcut::Problem describe();
  }];
}

def Gemcut_ContractOp : Gemcut_Op<"contract", [
    Pure, AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "A batched matrix product over views";
  let description = [{
    Computes `result[b, m, n] = epilogue(sum over k of lhs[b, m, k] *
    rhs[b, n, k], extras[b, m, n]...)`, where each tensor is indexed through its
    view. With one factor the op sums it, and with none the sum is zero.

    The epilogue holds scalar `arith` ops, and the `math` ops that GPUs have
    instructions for. Its first argument is the sum, and gives its type. Elements that
    `view` does not reach keep their value in the `into` tensor, so several
    contractions can each write a part of one result.

    With `slices`, k is cut into that many runs of whole tiles, and batch `b` of
    slice `s` is written to batch `s * batches + b` of the result.

    ```mlir
    %d = gemcut.contract(%a, %b : tensor<512x64xf16>, tensor<256x64xf16>)
        via [#lhs, #rhs] to #out -> tensor<512x256xf16> {
    ^bb0(%sum: f32):
      %rounded = arith.truncf %sum : f32 to f16
      gemcut.yield %rounded : f16
    }
    ```
  }];
  let arguments = (ins
    Variadic<Gemcut_Tensor>:$factors, Gemcut_ViewArrayAttr:$factor_views,
    Variadic<Gemcut_Tensor>:$extras,
    OptionalAttr<Gemcut_ViewArrayAttr>:$extra_views,
    Optional<Gemcut_Tensor>:$into, Gemcut_ViewAttr:$view,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$slices,
    UnitAttr:$tf32, OptionalAttr<Gemcut_ScheduleAttr>:$schedule
  );
  let results = (outs Gemcut_Tensor:$result);
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `(` ($factors^ `:` type($factors))? `)` `via` $factor_views
    (`with` `(` $extras^ `:` type($extras) `)` `via` $extra_views)?
    `to` qualified($view) (`into` `(` $into^ `:` type($into) `)`)?
    oilist(`slices` $slices | `tf32` $tf32 | `schedule` $schedule)
    attr-dict-with-keyword `->` type($result) $epilogue
  }];
  let hasRegionVerifier = 1;
}

def Gemcut_YieldOp : Gemcut_Op<"yield", [Pure, Terminator]> {
  let summary = "The value of an epilogue";
  let description = [{
    Ends an epilogue with the element to store.

    ```mlir
    gemcut.yield %rounded : f16
    ```
  }];
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // GEMCUT_OPS_TD

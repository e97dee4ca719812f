#ifndef GEMCUT_OPS_TD
#define GEMCUT_OPS_TD

include "Gemcut/GemcutAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Gemcut_Op<string mnemonic, list<Trait> traits = []>
    : Op<Gemcut_Dialect, mnemonic, traits>;

def Gemcut_HasKnownSizes : CPred<
    "::gemcut::ir::hasKnownSizes(::llvm::cast<::mlir::ShapedType>($_self))">;
def Gemcut_Tensor : ConfinedType<RankedTensorOf<Gemcut_Stored>,
    [Gemcut_HasKnownSizes], "tensor of known sizes and element type",
    "::mlir::RankedTensorType">;
def Gemcut_AnySizeTensor : RankedTensorOf<Gemcut_Elements>;
def Gemcut_Sizes : ConfinedType<RankedTensorOf<[I32]>,
    [HasStaticShapePred, HasAnyRankOfPred<[1]>], "static vector of i32",
    "::mlir::RankedTensorType">;

// An op that states a whole problem.
class Gemcut_ProblemOp<string mnemonic, list<Trait> traits = []>
    : Gemcut_Op<mnemonic, traits # [Pure]> {
  let hasVerifier = 1;
}

def Gemcut_DequantizeOp : Gemcut_ProblemOp<"dequantize", [AttrSizedOperandSegments]> {
  let summary = "A quantised operand of a GEMM";
  let description = [{
    Each element is `(code - zero) * scale`, computed in f32 and rounded to the
    result's type. The result is never stored, so
    only `gemcut.gemm` may use it, as a or b.

    The codes are a matrix, or a batch of them, of integers or floats of up to 16
    bits. A `block` of so many rows and columns shares one scale and one zero
    point, and the last blocks may be partial. With `transposed`, the codes' rows
    are the columns of the scales and of the block.

    ```mlir
    %w = gemcut.dequantize %codes scales(%s : tensor<256x4xf16>) zeros(%z : tensor<256x4xui8>)
        block [1, 128] : tensor<256x512xui4> -> tensor<256x512xf16>
    %d = gemcut.gemm %a, %w transposed : tensor<8x512xf16>, tensor<256x512xf16> -> tensor<8x256xf16>
    ```

    With a result of f32 and no zero points, narrow codes are multiplied as they
    are, and the scales are applied to partial sums. A result of i32 is for
    integer codes and zero points with no scales.
  }];
  let arguments = (ins
    Gemcut_AnySizeTensor:$codes, Optional<Gemcut_AnySizeTensor>:$scales,
    Optional<Gemcut_AnySizeTensor>:$zeros,
    DefaultValuedAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>,
        DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>, "{1, 1}">:$block,
    UnitAttr:$transposed);
  let results = (outs RankedTensorOf<[F16, BF16, F32, I32]>:$result);
  let assemblyFormat = [{
    $codes (`transposed` $transposed^)? (`scales` `(` $scales^ `:` type($scales) `)`)?
    (`zeros` `(` $zeros^ `:` type($zeros) `)`)? (`block` $block^)?
    attr-dict `:` type($codes) `->` type($result)
  }];
}

def Gemcut_GatherOp : Gemcut_ProblemOp<"gather"> {
  let summary = "Rows of a matrix by their indices, or weighted sums of such rows";
  let description = [{
    Computes `result[i, c] = sum over j of weights[i, j] * source[indices[i, j], c]`,
    with the accumulators and the rounding of `gemcut.gemm`. A vector of indices has
    one j, and the weights default to ones. An index that is no row of the source
    adds nothing.

    ```mlir
    %rows = gemcut.gather %x[%tokens]
        : tensor<100x64xf16>, tensor<200xi32> -> tensor<200x64xf16>
    %sums = gemcut.gather %y[%slots] weights(%w : tensor<100x2xf32>)
        : tensor<200x64xf32>, tensor<100x2xi32> -> tensor<100x64xf16>
    ```

    The first form is not stored where it is the a of a `gemcut.gemm` that neither
    transposes nor scales it.
  }];
  let arguments = (ins
    Gemcut_AnySizeTensor:$source, Gemcut_AnySizeTensor:$indices,
    Optional<Gemcut_AnySizeTensor>:$weights);
  let results = (outs Gemcut_AnySizeTensor:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` (`weights` `(` $weights^ `:` type($weights) `)`)?
    attr-dict `:` type($source) `,` type($indices) `->` type($result)
  }];
}

def Gemcut_GemmOp : Gemcut_ProblemOp<"gemm", [AttrSizedOperandSegments]> {
  let summary = "Matrix multiplication (GEMM)";
  let description = [{
    Computes `alpha * a b + beta * c` on matrices, or on batches of them. A
    `transposed` operand has its last two dimensions swapped. `c` is not read
    where `beta` is zero, and with `in_place` the result takes its storage.
    `tf32` lets f32 operands be rounded to the nearest value with a 10-bit
    mantissa. `keep_subnormals` is for gradients: on a chip whose f16 matrix
    instruction reads subnormals as zero, f16 operands are rounded to bf16
    instead. The operands' types may differ. Sums of integers wrap, and integer
    and fp8 results saturate.

    ```mlir
    %d = gemcut.gemm %a, %b transposed
        : tensor<512x64xf16>, tensor<256x64xf16> -> tensor<512x256xf16>
    %e = gemcut.gemm %a, %b transposed plus %c alpha 2.0 beta 0.5
        : tensor<512x64xf16>, tensor<256x64xf16>, tensor<512x256xf32>
        -> tensor<512x256xf32>
    ```

    A `scaled` operand has one E8M0 scale for each 32 elements along k, as
    [m, k/32] or [n, k/32] whatever its transpose.

    ```mlir
    %d = gemcut.gemm %a scaled(%s : tensor<512x2xf8E8M0FNU>), %b transposed
        : tensor<512x64xf4E2M1FN>, tensor<256x64xf8E4M3FN> -> tensor<512x256xf16>
    ```

    `sizes` are read when the kernel runs, and clamped to the static ones. What
    they leave out of the result is not written. With `limits` of m, n and k
    they have those three entries. With `ragged` they have one for each matrix
    of b, which multiplies that many of the next rows of a.

    ```mlir
    %d = gemcut.gemm %a, %b sizes(%rows : tensor<8xi32>) limits ragged
        : tensor<512x64xf16>, tensor<8x64x256xf16> -> tensor<512x256xf16>
    ```

    `grouped` ops that follow each other share one launch, and so must not
    depend on each other.
  }];
  let arguments = (ins
    Gemcut_AnySizeTensor:$a, Gemcut_AnySizeTensor:$b,
    Optional<Gemcut_AnySizeTensor>:$c,
    Optional<Gemcut_AnySizeTensor>:$a_scales,
    Optional<Gemcut_AnySizeTensor>:$b_scales,
    Optional<Gemcut_Sizes>:$sizes,
    UnitAttr:$trans_a, UnitAttr:$trans_b,
    DefaultValuedAttr<F64Attr, "1.0">:$alpha,
    DefaultValuedAttr<F64Attr, "1.0">:$beta,
    UnitAttr:$in_place, UnitAttr:$tf32, Gemcut_LimitsOrNone:$limits,
    UnitAttr:$grouped, UnitAttr:$keep_subnormals
  );
  let results = (outs Gemcut_AnySizeTensor:$result);
  let assemblyFormat = [{
    $a (`transposed` $trans_a^)? (`scaled` `(` $a_scales^ `:` type($a_scales) `)`)? `,`
    $b (`transposed` $trans_b^)? (`scaled` `(` $b_scales^ `:` type($b_scales) `)`)?
    (`plus` $c^)? (`sizes` `(` $sizes^ `:` type($sizes) `)`)?
    oilist(`limits` $limits | `alpha` $alpha | `beta` $beta |
           `in_place` $in_place | `tf32` $tf32 | `grouped` $grouped |
           `keep_subnormals` $keep_subnormals)
    attr-dict `:` type($a) `,` type($b) (`,` type($c)^)? `->` type($result)
  }];
}

def Gemcut_ConvOp : Gemcut_ProblemOp<"conv"> {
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
    `pad`. A dynamic size of `bwd_data`'s image is the smallest that gives y.
    `tf32` and `keep_subnormals` are those of `gemcut.gemm`, and both gradients
    imply the latter.
  }];
  let arguments = (ins
    Gemcut_Direction:$direction, Gemcut_AnySizeTensor:$lhs,
    Gemcut_AnySizeTensor:$rhs,
    StrAttr:$x_layout, StrAttr:$w_layout, StrAttr:$y_layout,
    OptionalAttr<DenseI64ArrayAttr>:$stride,
    OptionalAttr<DenseI64ArrayAttr>:$dilation,
    OptionalAttr<DenseI64ArrayAttr>:$pad,
    OptionalAttr<DenseI64ArrayAttr>:$pad_end,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$groups,
    UnitAttr:$flip, UnitAttr:$tf32, UnitAttr:$keep_subnormals
  );
  let results = (outs Gemcut_AnySizeTensor:$result);
  let extraClassDeclaration = [{
    /// "w", "hw" or "dhw".
    ::llvm::StringRef getSpaceLetters();
    /// Each is an operand or the result, as the direction has it.
    ::mlir::Value getX();
    ::mlir::Value getW();
    ::mlir::Value getY();
  }];
  let assemblyFormat = [{
    $direction $lhs `,` $rhs `layout` $x_layout `,` $w_layout `,` $y_layout
    (`stride` $stride^)? (`dilation` $dilation^)? (`pad` $pad^)?
    (`pad_end` $pad_end^)?
    oilist(`groups` $groups | `flip` $flip | `tf32` $tf32 |
           `keep_subnormals` $keep_subnormals)
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Gemcut_LayerNormOp
    : Gemcut_ProblemOp<"layer_norm", [AttrSizedOperandSegments]> {
  let summary = "Normalises each row of a matrix";
  let description = [{
    Gives `(x - mean) * invvar * gamma + beta`, and each row's `mean` and
    `invvar = 1 / sqrt(population variance + epsilon)`. These two are f64 where
    x or the output is, and else f32.

    ```mlir
    %out, %mean, %invvar = gemcut.layer_norm %x gamma(%g : tensor<345xf16>)
        beta(%b : tensor<345xf16>) epsilon 1.0e-6 : tensor<135x345xf16>
        -> tensor<135x345xf16>, tensor<135xf32>, tensor<135xf32>
    ```
  }];
  let arguments = (ins
    Gemcut_AnySizeTensor:$x, Optional<Gemcut_AnySizeTensor>:$gamma,
    Optional<Gemcut_AnySizeTensor>:$beta,
    DefaultValuedAttr<F64Attr, "1e-5">:$epsilon
  );
  let results = (outs
    Gemcut_AnySizeTensor:$out, Gemcut_AnySizeTensor:$mean,
    Gemcut_AnySizeTensor:$invvar);
  let assemblyFormat = [{
    $x (`gamma` `(` $gamma^ `:` type($gamma) `)`)?
    (`beta` `(` $beta^ `:` type($beta) `)`)? (`epsilon` $epsilon^)?
    attr-dict `:` type($x) `->` type($out) `,` type($mean) `,` type($invvar)
  }];
}

def Gemcut_AmaxOp : Gemcut_ProblemOp<"amax"> {
  let summary = "The largest magnitude in a matrix";
  let description = [{
    Gives zero for an empty matrix, and NaN for one that holds a NaN.

    ```mlir
    %out = gemcut.amax %x : tensor<135x345xf16> -> tensor<1xf32>
    ```
  }];
  let arguments = (ins Gemcut_AnySizeTensor:$x);
  let results = (outs Gemcut_Tensor:$result);
  let assemblyFormat = "$x attr-dict `:` type($x) `->` type($result)";
}

def Gemcut_KhatriRaoOp : Gemcut_ProblemOp<"khatri_rao"> {
  let summary = "The column-wise Kronecker product";
  let description = [{
    Takes matrices with equal numbers of columns. For two,
    `result[i * rows(b) + j, c] = a[i, c] * b[j, c]`, rounded once.

    ```mlir
    %out = gemcut.khatri_rao %a, %b : tensor<4x32xf16>, tensor<8x32xf16>
        -> tensor<32x32xf16>
    ```
  }];
  let arguments = (ins Variadic<Gemcut_AnySizeTensor>:$matrices);
  let results = (outs Gemcut_AnySizeTensor:$result);
  let assemblyFormat =
      "$matrices attr-dict `:` type($matrices) `->` type($result)";
}

def Gemcut_ContractOp : Gemcut_Op<"contract", [
    Pure, AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "A batched GEMM over views";
  let description = [{
    Computes `results[b, m, n] = epilogue(sum over k of lhs[b, m, k] *
    rhs[b, n, k], epilogue_operands[b, m, n]...)`, where each tensor is indexed
    through its view. `inputs` are the operands `lhs` and `rhs`. With one operand
    the op reduces it `by` a combiner, skipping what lies out of bounds, and with
    none the accumulator is that combiner's identity.

    The epilogue holds scalar `arith` ops, and the `math` ops that GPUs have
    instructions for. Its first argument is the accumulator, and gives its type. The
    `into` tensors belong to the first results. Elements that a view does not
    reach keep their value there, so several contractions can each write a part
    of one result. A `disjoint` one writes no element that those before it in
    such a chain wrote, so they may run together. `folds` are fused reductions.
    They belong to the last results, whose views only say which elements count.

    With `slices`, k is cut into that many runs of whole tiles, and batch `b` of
    slice `s` is written to batch `s * batches + b` of the result. `sizes`,
    `limits`, `tf32`, `keep_subnormals` and `grouped` are those of `gemcut.gemm`.
    A schedule whose workgroups add their partial sums through global memory
    uses up a `scratch` tensor, which `gemcut-split-k` provides.
    `repacked` says that the copies which its schedule asks for have
    been made, and rounded if its instruction takes TF32. A `paired` one shares
    its kernel and its schedule with the next contraction, which takes its results.
    Beside the `limits` of `gemcut.gemm` there is `ragged_n`, for ragged columns.

    ```mlir
    %d = gemcut.contract(%a, %b : tensor<512x64xf16>, tensor<256x64xf16>)
        via [#lhs, #rhs] to [#out] -> tensor<512x256xf16> {
    ^bb0(%sum: f32):
      %rounded = arith.truncf %sum : f32 to f16
      gemcut.yield %rounded : f16
    }
    ```
  }];
  let arguments = (ins
    Variadic<Gemcut_Tensor>:$inputs, Gemcut_ViewArrayAttr:$factor_views,
    Variadic<Gemcut_Tensor>:$epilogue_operands,
    OptionalAttr<Gemcut_ViewArrayAttr>:$extra_views,
    Variadic<Gemcut_Tensor>:$into, Gemcut_ViewArrayAttr:$views,
    OptionalAttr<Gemcut_ReductionArrayAttr>:$folds, Gemcut_CombinerOrAdd:$combiner,
    Optional<Gemcut_Sizes>:$sizes, Gemcut_LimitsOrNone:$limits,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$slices,
    UnitAttr:$tf32, UnitAttr:$keep_subnormals, UnitAttr:$grouped,
    UnitAttr:$disjoint, UnitAttr:$repacked, UnitAttr:$paired,
    Optional<StaticShapeTensorOf<[I32]>>:$scratch,
    OptionalAttr<Gemcut_ScheduleAttr>:$schedule
  );
  let results = (outs Variadic<Gemcut_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `(` ($inputs^ `:` type($inputs))? `)` `via` $factor_views
    (`with` `(` $epilogue_operands^ `:` type($epilogue_operands) `)`
     `via` $extra_views)?
    `to` $views (`into` `(` $into^ `:` type($into) `)`)?
    (`sizes` `(` $sizes^ `:` type($sizes) `)`)?
    (`scratch` `(` $scratch^ `:` type($scratch) `)`)?
    oilist(`limits` $limits | `folds` $folds | `by` $combiner |
           `slices` $slices | `tf32` $tf32 |
           `keep_subnormals` $keep_subnormals | `grouped` $grouped |
           `disjoint` $disjoint | `repacked` $repacked | `paired` $paired |
           `schedule` qualified($schedule))
    attr-dict-with-keyword `->` type($outputs) $epilogue
  }];
  let hasRegionVerifier = 1;
}

def Gemcut_Storage : AnyTypeOf<[
    Gemcut_Tensor, MemRefOf<Gemcut_Stored>], "tensor of known sizes, or buffer",
    "::mlir::ShapedType">;

def Gemcut_PrologueOp : Gemcut_Op<"prologue", [Pure, IsolatedFromAbove]> {
  let summary = "Arithmetic on an operand, as it is loaded";
  let description = [{
    The result is never stored: its one user takes it as an operand, and that
    operand's view finds the element of `source`. The views of `prologue_operands`
    have the same batch, rows and k. What lies outside the operand's view stays zero.

    A body of one `arith.scaling_extf`, whose scale holds for 32 elements along
    k, is left to the matrix instruction where that takes block scales.

    Where it `gathers`, its last operand has i32 indices. Each adds to the first
    coordinate of the operand's view, and one that is out of its bounds masks.

    Codes of four bits can be `interleaved` for wgmma: of each 32 along k, code
    8j + 2w + h is then nibble 4h + j of the 32-bit word w.

    With `pieces`, its three operands are the bf16 that `gemcut-repack` has cut
    an f32 into, and its body joins them. wgmma then multiplies them one by one.

    ```mlir
    %narrow = gemcut.prologue %a with(%scale : tensor<f32>) via [#broadcast]
        : tensor<512x64xf32> -> tensor<512x64xf8E4M3FN> {
    ^bb0(%element: f32, %by: f32):
      %scaled = arith.mulf %element, %by : f32
      %rounded = arith.truncf %scaled : f32 to f8E4M3FN
      gemcut.yield %rounded : f8E4M3FN
    }
    ```
  }];
  let arguments = (ins
    Gemcut_Storage:$source, Variadic<Gemcut_Storage>:$prologue_operands,
    OptionalAttr<Gemcut_ViewArrayAttr>:$extra_views, UnitAttr:$gathers,
    UnitAttr:$interleaved, UnitAttr:$pieces
  );
  let results = (outs Gemcut_Storage:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $source (`with` `(` $prologue_operands^ `:` type($prologue_operands) `)`
    `via` $extra_views)? (`gathers` $gathers^)? (`interleaved` $interleaved^)?
    (`pieces` $pieces^)? attr-dict `:` type($source) `->` type($result) $body
  }];
  let hasRegionVerifier = 1;
}

def Gemcut_ReinterpretOp : Gemcut_Op<"reinterpret", [Pure]> {
  let summary = "The bytes of a tensor, as elements of another type";
  let description = [{
    It launches nothing. `gemcut-repack` moves codes of four bits as whole bytes
    with it.

    ```mlir
    %bytes = gemcut.reinterpret %codes : tensor<64x128xi4> -> tensor<4096xi8>
    ```
  }];
  let arguments = (ins Gemcut_Storage:$source);
  let results = (outs Gemcut_Storage:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Gemcut_ReduceRowOp : Gemcut_Op<"fold_row", [
    Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Reduces a value along its row, inside an epilogue";
  let description = [{
    Every element of the row gets the result. The contraction has no operands,
    and one workgroup holds the whole row in registers.

    ```mlir
    %total = gemcut.fold_row add %x : f32
    ```
  }];
  let arguments = (ins
    Gemcut_Combiner:$combiner, AnyTypeOf<[F32, F64, I32, I64]>:$value);
  let results = (outs AnyTypeOf<[F32, F64, I32, I64]>:$result);
  let assemblyFormat = "$combiner $value attr-dict `:` type($value)";
}

def Gemcut_SizeOp : Gemcut_Op<"size", [Pure]> {
  let summary = "A number that follows from the function's dynamic sizes";
  let description = [{
    Is a sum of sizes as in `#gemcut.sizes`. As an `index` it gives upstream's
    ops a shape or an offset. As an `i64` it may stand in an epilogue or a
    prologue, such as that of a mean.

    ```mlir
    %last = gemcut.size s0 * 2 - 1 : index
    ```
  }];
  let arguments = (ins Gemcut_SizesAttr:$terms);
  let results = (outs AnyTypeOf<[Index, I64]>:$result);
  let builders = [OpBuilder<(ins "::mlir::Type":$type,
                                 "const ::gemcut::ir::SizeSum &":$value)>];
  let extraClassDeclaration = "::gemcut::ir::SizeSum getValue();";
  let assemblyFormat = "custom<Terms>($terms) attr-dict `:` type($result)";
}

def Gemcut_LookupOp : Gemcut_Op<"lookup", [
    Pure, AllTypesMatch<["element", "result"]>]> {
  let summary = "Loads from a computed place, inside an epilogue";
  let description = [{
    `element` is the argument for an epilogue operand. The result lies `offset`
    elements behind it, which must be inside that tensor and a multiple of its
    view's alignment. The contraction has no operands, and reduces no rows.

    ```mlir
    %value = gemcut.lookup %element[%offset] : f16
    ```
  }];
  let arguments = (ins AnyType:$element, I64:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$element `[` $offset `]` attr-dict `:` type($element)";
  let hasVerifier = 1;
}

def Gemcut_ColumnOp : Gemcut_Op<"column", [Pure]> {
  let summary = "The number of an element's column, inside an epilogue";
  let description = [{
    The contraction has no operands, and reduces no rows.

    ```mlir
    %number = gemcut.column
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Gemcut_YieldOp : Gemcut_Op<"yield", [Pure, Terminator]> {
  let summary = "The values of an epilogue or a prologue";
  let description = [{
    Has one element for each result.

    ```mlir
    gemcut.yield %rounded : f16
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

include "Gemcut/AttentionOps.td"

#endif // GEMCUT_OPS_TD

#ifndef GEMCUT_ATTENTION_OPS_TD
#define GEMCUT_ATTENTION_OPS_TD

// Attention as a problem, and as the kernels that it becomes. GemcutOps.td
// includes this.

def Gemcut_Causal : I32EnumAttr<"Causal", "the corner that the diagonal meets", [
    I32EnumAttrCase<"TopLeft", 0, "top_left">,
    I32EnumAttrCase<"BottomRight", 1, "bottom_right">]> {
  let cppNamespace = "::gemcut::ir";
}

def Gemcut_Attended : I32EnumAttr<"Attended", "what an attention kernel computes", [
    I32EnumAttrCase<"Forward", 0, "fwd">, I32EnumAttrCase<"Dq", 1, "dq">,
    I32EnumAttrCase<"Dkv", 2, "dkv">, I32EnumAttrCase<"Dk", 3, "dk">,
    I32EnumAttrCase<"Dv", 4, "dv">]> {
  let cppNamespace = "::gemcut::ir";
}

defvar Gemcut_ScoreFields = (ins
  OptionalAttr<F64Attr>:$scale, OptionalAttr<F64Attr>:$softcap,
  OptionalAttr<Gemcut_Causal>:$causal,
  OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$window);
defvar Gemcut_ScoreSyntax = [{
  (`with` `(` $score_operands^ `:` type($score_operands) `)`)?
  oilist(`scale` $scale | `softcap` $softcap | `causal` $causal | `window` $window)
  attr-dict
}];

def Gemcut_AttentionOp : Gemcut_Op<"attention", [
    Pure, AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    Gives `o[i] = sum over j of softmax(s[i, :])[j] * v[j]` and
    `lse[i] = log(sum over j of exp(s[i, j]))`, on tensors of [batch, heads,
    sequence, head size]. Query head `h` uses key head `h / (heads / key heads)`.
    A row with no visible key has an `o` of zero, and an `lse` of minus infinity.

    ```mlir
    %o, %lse = gemcut.attention %q, %k, %v causal bottom_right
        : tensor<1x32x512x128xbf16>, tensor<1x8x4096x128xbf16>, tensor<1x8x4096x128xbf16>
        -> tensor<1x32x512x128xbf16>, tensor<1x32x512xf32>
    ```

    The score `s[i, j]` is made in this order:

    1. The dot product of `q[i]` and `k[j]`, times `scale`. That defaults to one
       over the root of the head size.
    2. `softcap * tanh(s / softcap)`.
    3. The region. It takes the score, its batch, head, `i` and `j`, and an element
       of each tensor `with` it, whose dimensions of size one are broadcast. It
       hides a key by yielding minus infinity.
    4. `causal` hides the keys behind the diagonal that meets that corner. A
       `window` leaves only so many, up to the diagonal.

    ```mlir
    %o, %lse = gemcut.attention %q, %k, %v with(%bias : tensor<1x8x77x77xf32>) : ... {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32, %added: f32):
      %biased = arith.addf %s, %added : f32
      gemcut.yield %biased : f32
    }
    ```

    `lengths` gives each batch entry's number of keys. It is read when the kernel
    runs, and clamped to the room that there is. What lies beyond has no effect.
    With `pages`, k and v are pools of [pages, key heads, page size, head size],
    and the table lists each batch entry's pages in order. A page outside the pool
    holds zeros.
  }];
  let arguments = !con((ins
    Gemcut_AnySizeTensor:$q, Gemcut_AnySizeTensor:$k, Gemcut_AnySizeTensor:$v,
    Optional<RankedTensorOf<[I32]>>:$lengths, Optional<RankedTensorOf<[I32]>>:$pages,
    Variadic<Gemcut_AnySizeTensor>:$score_operands), Gemcut_ScoreFields);
  let results = (outs Gemcut_AnySizeTensor:$o, RankedTensorOf<[F32]>:$lse);
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = !strconcat([{
    $q `,` $k `,` $v (`lengths` `(` $lengths^ `:` type($lengths) `)`)?
    (`pages` `(` $pages^ `:` type($pages) `)`)? }], Gemcut_ScoreSyntax, [{
    `:` type($q) `,` type($k) `,` type($v) `->` type($o) `,` type($lse) ($score^)?
  }]);
  let hasRegionVerifier = 1;
}

def Gemcut_AttentionBackwardOp : Gemcut_Op<"attention_backward", [
    Pure, IsolatedFromAbove]> {
  let summary = "The gradients of attention";
  let description = [{
    Takes the operands and results of a `gemcut.attention`, with its fields and its
    region, and the gradient of `o`. Gives the gradients of q, k and v, which
    repeat bit for bit. The region is differentiated with respect to the score.

    ```mlir
    %dq, %dk, %dv = gemcut.attention_backward %q, %k, %v, %o, %lse, %do
        causal bottom_right : (!q, !kv, !kv, !q, !lse, !q) -> (!q, !kv, !kv)
    ```
  }];
  let arguments = !con((ins
    Gemcut_AnySizeTensor:$q, Gemcut_AnySizeTensor:$k, Gemcut_AnySizeTensor:$v,
    Gemcut_AnySizeTensor:$o, RankedTensorOf<[F32]>:$lse,
    Gemcut_AnySizeTensor:$gradient,
    Variadic<Gemcut_AnySizeTensor>:$score_operands), Gemcut_ScoreFields);
  let results = (outs
    Gemcut_AnySizeTensor:$dq, Gemcut_AnySizeTensor:$dk, Gemcut_AnySizeTensor:$dv);
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = !strconcat([{
    $q `,` $k `,` $v `,` $o `,` $lse `,` $gradient }], Gemcut_ScoreSyntax, [{
    `:` ` ` `(` type($q) `,` type($k) `,` type($v) `,` type($o) `,` type($lse) `,`
    type($gradient) `)` `->` ` ` `(` type($dq) `,` type($dk) `,` type($dv) `)` ($score^)?
  }]);
  let hasRegionVerifier = 1;
}

def Gemcut_AttendOp : Gemcut_Op<"attend", [Pure, IsolatedFromAbove]> {
  let summary = "One attention kernel, over views";
  let description = [{
    Each view's batch is the heads of all batch entries, and its rows are queries
    or keys. Neighbouring batches of q share one of k and v. With `packed`, so many
    heads lie one above the other in each batch of q.

    | Inputs, in this order | When | Columns |
    |---|---|---|
    | q, k, v | Always | The head |
    | The gradient of o | Backward | The head |
    | lse; the row sums of o times its gradient | Backward | One. Without a region, lse is in units of -ln 2. |
    | Each batch's number of keys | `lengths` | One row, and one column |
    | The page of each key, which adds to the first coordinate of k and v | `paged` | One |
    | What the region takes | | The keys |

    `fwd` gives o and, if it has a second result, lse. The other kinds give the
    gradients in their names. Query `i` sees the keys from `i - before` to
    `i + after`, where `bottom_right` makes the last query and the last key count
    as equal. The region is that of `gemcut.attention`, with `heads` to a batch
    entry; backward, it also yields its slope. With `plain_softmax`, a row with no
    visible key gives NaN. With `slices`, the other side's rows are cut into so
    many runs, each of which has its own batches in the results.

    ```mlir
    %o = gemcut.attend fwd(%q, %k, %v : !q, !kv, !kv) via [#q, #kv, #kv] to [#q]
        scale 0.125 heads 32 after 0 bottom_right -> !q
    ```
  }];
  let arguments = (ins
    Gemcut_Attended:$kind, Variadic<Gemcut_Tensor>:$inputs,
    Gemcut_ViewArrayAttr:$input_views, Gemcut_ViewArrayAttr:$views, F64Attr:$scale,
    ConfinedAttr<I64Attr, [IntPositive]>:$heads,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$packed,
    OptionalAttr<I64Attr>:$before, OptionalAttr<I64Attr>:$after,
    UnitAttr:$bottom_right, UnitAttr:$lengths, UnitAttr:$paged,
    UnitAttr:$plain_softmax,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$slices,
    OptionalAttr<Gemcut_ScheduleAttr>:$schedule);
  let results = (outs Variadic<Gemcut_Tensor>:$outputs);
  let regions = (region MaxSizedRegion<1>:$score);
  let assemblyFormat = [{
    $kind `` `(` $inputs `:` type($inputs) `)` `via` $input_views `to` $views
    `scale` $scale `heads` $heads
    oilist(`packed` $packed | `before` $before | `after` $after |
           `bottom_right` $bottom_right | `lengths` $lengths | `paged` $paged |
           `plain_softmax` $plain_softmax | `slices` $slices |
           `schedule` qualified($schedule))
    attr-dict-with-keyword `->` type($outputs) ($score^)?
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The numbers of the inputs.
    enum : unsigned { Q, K, V, Gradient, Lse, Delta };
    /// The region's arguments.
    enum : unsigned { ScoreArgument, BatchArgument, HeadArgument, QueryArgument,
                      KeyArgument, FirstElement };
    /// Bounds `before` and `after`, and twice any sequence, so that sums of
    /// them have 32 bits.
    static constexpr int64_t furthest = int64_t{1} << 29;

    /// Whether scores can take `scale` inside their exponentials, which needs no
    /// region.
    static bool foldsScale(double scale) { return scale > 0x1p-60 && scale < 0x1p60; }
    bool isForward() { return getKind() == Attended::Forward; }
    unsigned getLengthsNumber() { return isForward() ? V + 1 : Delta + 1; }
    unsigned getPagesNumber() { return getLengthsNumber() + getLengths(); }
    unsigned getFirstScoreOperand() { return getPagesNumber() + getPaged(); }
  }];
}

#endif // GEMCUT_ATTENTION_OPS_TD

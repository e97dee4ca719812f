// The ops that make, combine and store tiles.

#ifndef TILE_VALUE_OPS_TD
#define TILE_VALUE_OPS_TD

include "Tile/TileBase.td"

def Tile_SplatOp : Tile_Op<"splat", [Pure]> {
  let summary = "A tile with one number in every element";
  let description = [{
    ```mlir
    %zeros = tile.splat 0.0 : f32 -> <128x128xf32>
    ```
  }];
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = "$value attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "A tile of row or column numbers";
  let description = [{
    Counts along `axis` from `first`, for masks.

    ```mlir
    %keys = tile.iota cols from %key : <1x64xi32>
    ```
  }];
  let arguments = (ins Tile_Axis:$axis, Index:$first);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = "$axis `from` $first attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [Pure]> {
  let summary = "Loads a tile into registers";
  let description = [{
    Takes the tile of `view` that starts at (batch, row, col). What lies outside
    the view is zero. Each index is a multiple of the tile's size.

    `covers` promises that the tile stays within the view's sizes rounded up to
    multiples of these numbers, so that other bounds need no check. Where it is
    missing, `tile-assign-layouts` works it out from the indices. With `ahead`,
    `tile-pipeline` starts it a step early, as it does the copies beside it.

    ```mlir
    %bias = tile.load %b[%batch, %row, %col] : memref<256xf16> via #view
        -> <128x256xf16>
    ```
  }];
  let arguments = (ins
    Tile_Buffer:$source, Index:$batch, Index:$row, Index:$col,
    Gemcut_ViewAttr:$view, OptionalAttr<Tile_Counts<3>>:$covers,
    UnitAttr:$ahead);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $source `[` $batch `,` $row `,` $col `]` `:` type($source)
    `via` qualified($view)
    (`covers` $covers^)? (`ahead` $ahead^)? attr-dict `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_LoadIndexOp : Tile_Op<"load_index", [Pure]> {
  let summary = "Loads an i32 as an index";
  let description = [{
    Takes the first element of the view's matrix `batch`, or zero if it has none.

    ```mlir
    %length = tile.load_index %lengths[%batch] : memref<8xi32> via #view
    ```
  }];
  let arguments = (ins Tile_Buffer:$source, Index:$batch, Gemcut_ViewAttr:$view);
  let results = (outs Index:$result);
  let assemblyFormat = [{
    $source `[` $batch `]` `:` type($source) `via` qualified($view) attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_CopyOp : Tile_Op<"copy", [Pure, AttrSizedOperandSegments]> {
  let summary = "Copies a tile into shared memory";
  let description = [{
    Takes its tile as `tile.load` does, and converts the elements to the
    result's type. The source may be a `gemcut.prologue`. A result with planes
    takes them from `batch` times their number on.

    | Field | Meaning |
    |---|---|
    | `until` | The rows, or columns, from that index on are zeros. The index is computed outside all loops. |
    | `gather` | A buffer of i32 and its view. What that finds for an element adds to its first coordinate, as a table of pages does. |
    | `shares` | With warp specialisation, copies with one name take turns in one ring. Each one's tile is used before the next copy. |
    | `trims` | Rows that no tile of the view has may hold anything, since their results are never stored. |
    | `resident` | A workgroup's copies repeat with each pass through the ring, so producer warps make only the first pass. It needs TMA, and a copy beside it that is not resident. |
    | `stages` | The slots of its ring, as far as the chip has a use for them. The default is two in a loop. |
    | `by` | The engine: `registers`, AMD's direct-to-LDS `dma`, `async` for cp.async, or `tma`. `tile-assign-layouts` picks one. |
    | `layout` | Which thread moves which elements, likewise |
    | `into` | Its ring, from `tile-allocate-shared` |
    | `transposing_reads` | A source that is not contiguous along k stays as it is, and the reads transpose it. |
    | `multicast` | Each workgroup of the cluster loads a part for all. |
    | `overlaps` | The tile also has the first rows of the next, for a window that shifts rows. |
    | `round_tf32` | Rounds f32 to the nearest TF32. |
    | `overflows` | A block-scaled element that is no normal bf16 becomes an infinity, for `tile.recompute` to find. |

    ```mlir
    %lhs = tile.copy %a[%batch, %row, %k] : memref<32768xf16> via #view stages 4
        -> <128x64xf16>
    ```
  }];
  let arguments = !con((ins
    Tile_Buffer:$source, Index:$batch, Index:$row, Index:$col,
    Optional<Tile_Ring>:$ring, Gemcut_ViewAttr:$view,
    OptionalAttr<Tile_Counts<3>>:$covers, OptionalAttr<Tile_Count>:$stages,
    OptionalAttr<Tile_Engine>:$engine, OptionalAttr<Tile_LayoutAttr>:$layout,
    UnitAttr:$transposing_reads, UnitAttr:$multicast, UnitAttr:$round_tf32,
    UnitAttr:$overflows, UnitAttr:$overlaps, UnitAttr:$trims, UnitAttr:$resident,
    OptionalAttr<StrAttr>:$shares), Tile_IndirectFields);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = !strconcat([{
    $source `[` $batch `,` $row `,` $col `]` `:` type($source)
    `via` qualified($view) }], Tile_IndirectSyntax, [{
    (`into` $ring^)?
    oilist(`covers` custom<Counts>($covers) | `stages` $stages | `by` $engine |
           `layout` qualified($layout) | `transposing_reads` $transposing_reads |
           `multicast` $multicast | `round_tf32` $round_tf32 |
           `overflows` $overflows | `overlaps` $overlaps | `trims` $trims |
           `resident` $resident | `shares` $shares)
    attr-dict `->` type($result)
  }]);
  let builders = [OpBuilder<(ins
    "::mlir::Type":$tile, "::mlir::Value":$source, "::mlir::ValueRange":$origin,
    "::gemcut::ir::ViewAttr":$view, "const ::gemcut::ir::Triple &":$covers,
    "int64_t":$stages)>];
  let hasVerifier = 1;
}

def Tile_ShareOp : Tile_Op<"share", [Pure]> {
  let summary = "Writes a tile from registers to shared memory";
  let description = [{
    `tile-assign-layouts` adds one where an operand of `tile.mma` is not held by
    the threads that need it.

    ```mlir
    %lhs = tile.share %p : <128x64xf16> -> <128x64xf16>
    ```
  }];
  let arguments = (ins Tile_Registers:$source, Optional<Tile_Ring>:$ring);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = [{
    $source (`into` $ring^)? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_UnpackOp : Tile_Op<"unpack", [Pure]> {
  let summary = "Reads codes of four or eight bits from shared memory, as 16-bit floats";
  let description = [{
    Each thread takes what it needs of wgmma's left operand, so that the wide
    elements exist only in registers. The op says whether integers are
    `unsigned`, whatever their type. Those of four bits that are `interleaved`, as in
    `gemcut.prologue`, take a quarter of the loads and two thirds of the arithmetic.

    ```mlir
    %lhs = tile.unpack %codes : <128x128xi4> -> <128x128xbf16>
    ```
  }];
  let arguments = (ins
    Tile_Shared:$source, UnitAttr:$is_unsigned, UnitAttr:$interleaved);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    oilist(`unsigned` $is_unsigned | `interleaved` $interleaved) $source attr-dict
    `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_LoadSharedOp : Tile_Op<"load_shared", [Pure]> {
  let summary = "Reads a column from shared memory into registers";
  let description = [{
    For the scales or zero points of a step. TMA then brings them with the step's
    operands, where a `tile.load` would wait for global memory.

    ```mlir
    %copied = tile.copy %scales[%batch, %row, %block] : memref<8192xf32> via #view
        -> <128x1xf32>
    %column = tile.load_shared %copied : <128x1xf32> -> <128x1xf32>
    ```
  }];
  let arguments = (ins Tile_Shared:$source);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_MmaOp : Tile_Op<"mma", [
    Pure, AttrSizedOperandSegments, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Adds a matrix product to an accumulator";
  let description = [{
    Gives `accumulator[m, n] + sum over k of lhs[m, k] * rhs[n, k]`. A grid of
    `waves` (m, n) each own one block of it; for wgmma these are warp groups.
    Without `using`, `tile-assign-layouts` picks the chip's instruction for the
    operands' type.

    An instruction that takes block scales gets them from a `tile.load` of the
    operand's shape, whose view repeats each for its block. The result of an
    `async` one may only go to another, or to `tile.mma_wait`. wgmma can read a
    right operand of 16 bits `transposed`, so that one copy serves two products.
    One that `overwrites` its accumulator starts from zero, in that tile's
    registers. NVIDIA's assembler then cannot keep both tiles at once, and spill.

    With `shifts [count, step]`, wgmma takes each warp group's rows of the right
    operand `count` times, each from `step` further along k. That operand has a
    halo for it, rounded up to eights, and its planes follow each other along k.

    ```mlir
    %next = tile.mma %lhs, %rhs, %partial waves [2, 2]
        : !tile.shared<128x64xf16>, !tile.shared<128x64xf16>, <128x128xf32>
    ```
  }];
  let arguments = (ins
    Tile_Operand:$lhs, Tile_Operand:$rhs, Tile_Registers:$accumulator,
    Optional<Tile_Registers>:$lhs_scales, Optional<Tile_Registers>:$rhs_scales,
    Tile_Counts<2>:$waves, OptionalAttr<StrAttr>:$instruction,
    OptionalAttr<Tile_WindowAttr>:$window, OptionalAttr<Tile_Counts<2>>:$shifts,
    UnitAttr:$async, UnitAttr:$transposed, UnitAttr:$overwrites);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $lhs (`scaled` `(` $lhs_scales^ `:` type($lhs_scales) `)`)? `,`
    $rhs (`transposed` $transposed^)? (`scaled` `(` $rhs_scales^ `:` type($rhs_scales) `)`)? `,`
    $accumulator (`window` qualified($window)^)? `waves` $waves
    oilist(`using` $instruction | `async` $async | `overwrites` $overwrites |
           `shifts` custom<Counts>($shifts))
    attr-dict `:` type($lhs) `,` type($rhs) `,` type($accumulator)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getScales(unsigned side) {
      return side == 0 ? getLhsScales() : getRhsScales();
    }
    /// The type of the right operand with k as its columns, and each of its
    /// shifts as rows of their own.
    ::mlir::Type getRightType();
  }];
}

def Tile_DirectOp : Tile_Op<"direct", [Pure]> {
  let summary = "Contracts operands straight from global memory";
  let description = [{
    Computes a tile over `steps` steps from `k` with vector arithmetic, for
    contractions too thin for a matrix instruction. The result's layout gives
    each thread a block, and its threads of `first` share k: each takes `depth`
    elements a step, and they add their parts in a fixed order. With one operand
    the op reduces it `by` a combiner.

    `covers` is that of `tile.load`, three numbers for each operand, and
    `overflows` that of `tile.copy`. With `skips_padding`, it leaves out the
    products that a view's `terms` exclude.

    With `patches`, each thread's block starts at a multiple of its size, and
    is whole digits of both views. An element that several of its products
    share is then loaded once. It implies `skips_padding`.

    ```mlir
    %acc = tile.direct(%x, %w : memref<401408xf16>, memref<288xf16>)
        [%batch, %row, %col] from %k count %steps via [#x, #w]
        covers [32, 128, 9, 32, 1, 9] depth 9 -> <32x128x1xf32, #layout>
    ```
  }];
  let arguments = (ins
    Variadic<Tile_Buffer>:$sources, Index:$batch, Index:$row, Index:$col,
    Index:$k, Index:$count, Gemcut_ViewArrayAttr:$views,
    ConfinedAttr<DenseI64ArrayAttr,
                 [DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>:$covers,
    Tile_Count:$depth, Gemcut_CombinerOrAdd:$combiner,
    OptionalAttr<Tile_WindowAttr>:$window, OptionalAttr<Tile_Numbers>:$overflows,
    UnitAttr:$skips_padding, OptionalAttr<Tile_Number>:$scratch,
    UnitAttr:$patches);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    `(` $sources `:` type($sources) `)` ` ` `[` $batch `,` $row `,` $col `]`
    `from` $k `count` $count `via` $views `covers` $covers `depth` $depth
    oilist(`by` $combiner | `window` qualified($window) |
           `overflows` custom<Counts>($overflows) |
           `skips_padding` $skips_padding | `patches` $patches |
           `scratch` $scratch)
    attr-dict `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_MapOp : Tile_Op<"map", [Pure, IsolatedFromAbove]> {
  let summary = "Applies scalar arithmetic to each element";
  let description = [{
    The body is that of an epilogue of `gemcut.contract`. An input with a size
    of one is broadcast along it.

    ```mlir
    %shifted = tile.map %scores, %largest : <128x64xf32>, <128x1xf32>
        -> <128x64xf32> {
    ^bb0(%score: f32, %most: f32):
      %less = arith.subf %score, %most : f32
      gemcut.yield %less : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_Registers>:$inputs);
  let results = (outs Variadic<Tile_Registers>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $inputs attr-dict-with-keyword `:` custom<Tiles>(type($inputs)) `->`
    custom<Tiles>(type($results)) $body
  }];
  let hasRegionVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Reduces each row";
  let description = [{
    Joins a row's elements in a fixed order: in each thread, then across lanes,
    then across waves through shared memory at `scratch`. With `across_cluster`
    the row goes on through the other tiles of the grid's `row_cluster`. With
    `columns`, only so many of the row's count. With `no_nan`, a row that has a NaN
    may give anything.

    A result with a column for each thread along a row is partial: each thread
    joins only its own elements, and a later reduction can finish them.

    ```mlir
    %largest = tile.reduce max %scores : <128x64xf32> -> <128x1xf32>
    ```
  }];
  let arguments = (ins
    Gemcut_Combiner:$combiner, Tile_Registers:$source,
    OptionalAttr<Gemcut_SizesAttr>:$columns, OptionalAttr<Tile_Number>:$scratch,
    UnitAttr:$across_cluster, UnitAttr:$no_nan);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $combiner $source (`no_nan` $no_nan^)? (`across_cluster` $across_cluster^)?
    (`columns` custom<Sizes>($columns)^)?
    (`scratch` $scratch^)? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = "bool isPartial() { return getType().getWidth() > 1; }";
}

def Tile_ConvertLayoutOp : Tile_Op<"convert_layout", [Pure]> {
  let summary = "Gives a tile another layout";
  let description = [{
    Costs nothing where each thread keeps its elements. Otherwise they pass
    through shared memory at `scratch`.

    ```mlir
    %by_rows = tile.convert_layout %x : <64x64xf32, #a> -> <64x64xf32, #b>
    ```
  }];
  let arguments = (ins Tile_Registers:$source, OptionalAttr<Tile_Number>:$scratch);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $source (`scratch` $scratch^)? attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ConcatOp : Tile_Op<"concat", [Pure]> {
  let summary = "Puts two tiles side by side";
  let description = [{
    Each thread keeps its elements, so this costs nothing.

    ```mlir
    %whole = tile.concat %left, %right
        : <128x128xf32>, <128x128xf32> -> <128x256xf32>
    ```
  }];
  let arguments = (ins Tile_Registers:$left, Tile_Registers:$right);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $left `,` $right attr-dict `:` type($left) `,` type($right) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_RecomputeOp : Tile_Op<"recompute", [
    Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Recomputes the elements of an accumulator that are not finite";
  let description = [{
    Matrix instructions multiply by the zeros that a view's `terms` exclude, and
    by the infinities of a copy that `overflows`. Either gives an infinity or
    NaN that the exact result does not have. A thread that finds one computes its
    elements again from global memory, term by term in f64, over its grid's whole
    slice of k. It rounds the operands `as` the instruction got them.
    Other fields are those of `tile.direct`.

    ```mlir
    %exact = tile.recompute %acc(%x, %w : memref<8192xf16>, memref<576xf16>)
        [%batch, %row, %col] via [#x, #w]
        covers [1, 128, 32, 1, 32, 32] as [f16, f16] -> <128x32xf32>
    ```
  }];
  let arguments = (ins
    Tile_Registers:$accumulator, Variadic<Tile_Buffer>:$sources,
    Index:$batch, Index:$row, Index:$col,
    Gemcut_ViewArrayAttr:$views, Tile_Counts<6>:$covers,
    ConfinedAttr<TypeArrayAttr, [ArrayCount<2>]>:$types,
    OptionalAttr<Tile_WindowAttr>:$window, OptionalAttr<Tile_Numbers>:$overflows,
    UnitAttr:$skips_padding, UnitAttr:$round_tf32);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $accumulator `(` $sources `:` type($sources) `)` ` `
    `[` $batch `,` $row `,` $col `]` `via` $views `covers` $covers
    `as` $types
    oilist(`window` qualified($window) | `overflows` custom<Counts>($overflows) |
           `skips_padding` $skips_padding | `round_tf32` $round_tf32)
    attr-dict `->` type($accumulator)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceKOp : Tile_Op<"reduce_k", [ParentOneOf<["GridOp", "TeamOp"]>, EndsInYield]> {
  let summary = "Adds the accumulators of the workgroups that share a tile's k";
  let description = [{
    Adds them in a fixed order, and runs its body on the total in the warps
    that get it. A `k_cluster` passes them through shared memory at `scratch`.
    With `stream_k`, and on CDNA also with `slices`, they pass through the buffer
    `partials`.

    | On | Who adds | The buffer |
    |---|---|---|
    | Hopper | The workgroup with the tile's last steps, which waits for the others | Starts with a zero for each warp of the launch, and has room for each workgroup's tile from the next multiple of 128 bytes on |
    | CDNA | The wave that arrives last. It adds `fan_in` parts, and where a tile has more, those sums meet in the same way. | May hold anything. It has room for each part of a tile, and 128 bytes more for each wave of the part. |

    ```mlir
    tile.reduce_k %part : <128x128xf32> {
    ^bb0(%total: !tile.registers<128x128xf32>):
      tile.store ...
    }
    ```
  }];
  let arguments = (ins
    Tile_Registers:$accumulator, Optional<Tile_Buffer>:$partials,
    OptionalAttr<Tile_Number>:$scratch,
    DefaultValuedAttr<ConfinedAttr<Tile_Integer, [IntMinValue<2>,
                                                  IntMaxValue<32>]>,
                      "8">:$fan_in);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $accumulator (`through` `(` $partials^ `:` type($partials) `)`)?
    (`fan_in` $fan_in^)? (`scratch` $scratch^)?
    attr-dict-with-keyword `:` type($accumulator) $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_PrefetchOp : Tile_Op<"prefetch"> {
  let summary = "Starts the loads of a store's epilogue operands early";
  let description = [{
    Names them by their numbers in the one `tile.store` that takes its result.
    Behind `wgmma`, a store works in rounds of 16 rows and some columns. With
    `first_round`, the other operands are loaded for the first of those.

    ```mlir
    %early = tile.prefetch [0]
    ```
  }];
  let arguments = (ins Tile_Numbers:$numbers, UnitAttr:$first_round);
  let results = (outs Tile_Prefetched:$result);
  let assemblyFormat = "$numbers (`first_round` $first_round^)? attr-dict";
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [IsolatedFromAbove, AttrSizedOperandSegments]> {
  let summary = "Writes tiles to global memory, through an epilogue";
  let description = [{
    Writes the tile of each view that starts at (batch, row, col), except for
    what lies outside the view. Without an epilogue, each input goes to its
    target. An epilogue is like the body of `tile.map`, and takes an element of
    each input and of each buffer that is listed `with` it. It finishes a few
    elements at a time, so it needs fewer registers than a map and a store.

    `covers` is that of `tile.load`. Slices and `folds` are as in
    `gemcut.contract`; a reduction's grain is what one wave holds. Behind wgmma,
    narrow elements pass through shared memory at `scratch`, and from there by
    `tma` where their view allows. A warp takes its columns in equal rounds of
    up to 64, or if the store is `wide`, in rounds of 64 and then the rest.

    ```mlir
    tile.store %acc to %d[%batch, %row, %col] via [#view]
        : <128x128xf32> -> memref<131072xf16> {
    ^bb0(%sum: f32):
      %rounded = arith.truncf %sum : f32 to f16
      gemcut.yield %rounded : f16
    }
    ```
  }];
  let arguments = (ins
    Variadic<Tile_Registers>:$inputs, Variadic<Tile_Buffer>:$targets,
    Index:$batch, Index:$row, Index:$col, Optional<Index>:$slice,
    Variadic<Tile_Buffer>:$epilogue_operands, Optional<Tile_Prefetched>:$prefetched,
    Gemcut_ViewArrayAttr:$views, OptionalAttr<Gemcut_ViewArrayAttr>:$epilogue_views,
    OptionalAttr<Tile_Counts<3>>:$covers,
    OptionalAttr<Gemcut_ReductionArrayAttr>:$folds,
    OptionalAttr<Tile_Number>:$scratch, UnitAttr:$tma, UnitAttr:$wide
  );
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $inputs `to` $targets `[` $batch `,` $row `,` $col `]` `via` $views
    (`slice` $slice^)?
    (`with` `(` $epilogue_operands^ `via` $epilogue_views
     `as` type($epilogue_operands) `)`)?
    (`after` $prefetched^)?
    oilist(`covers` custom<Counts>($covers) | `folds` $folds |
           `scratch` $scratch | `tma` $tma | `wide` $wide)
    attr-dict-with-keyword `:` custom<Tiles>(type($inputs)) `->` type($targets)
    ($epilogue^)?
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The type of the first input that is not broadcast.
    RegistersType getTileType();
  }];
}

#endif // TILE_VALUE_OPS_TD

// Kernels, and the control flow in them.

#ifndef TILE_STRUCTURE_OPS_TD
#define TILE_STRUCTURE_OPS_TD

include "Tile/TileBase.td"

def Tile_KernelOp : Tile_Op<"kernel", [
    Symbol, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "A kernel";
  let description = [{
    Its arguments are flat buffers, and it holds one `tile.grid`, `tile.join` or
    `tile.group`, with the `gemcut.prologue` ops of their operands. A grid may be
    followed by a second with the same workgroups and no copy or mma, in which a
    workgroup can read what it has stored in the first.

    | Field | Meaning |
    |---|---|
    | `threads` | Those that hold a tile together. `tile-assign-layouts` counts them. |
    | `teams` | Two sets of such threads take the tiles in turn: ping-pong consumers. |
    | `producers` | With warp specialisation, the further warps that only copy |
    | `occupancy` | Workgroups that must fit on a compute unit, which limits their registers |
    | `shared` | Bytes of shared memory, from `tile-allocate-shared` |
    | `exclusive` | Takes enough shared memory to have a compute unit to itself |
    | `assuming` | What it needs of dynamic sizes, for each launch to check |

    ```mlir
    tile.kernel @copy(%from: memref<4096xf16>, %to: memref<4096xf16>) {
      tile.grid ...
    }
    ```
  }];
  let arguments = (ins
    SymbolNameAttr:$sym_name, Tile_NumberOrZero:$threads, Tile_CountOrOne:$teams,
    Tile_NumberOrZero:$producers, Tile_CountOrOne:$occupancy,
    OptionalAttr<Tile_Number>:$shared, UnitAttr:$exclusive,
    OptionalAttr<StrArrayAttr>:$assumptions);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $sym_name
    oilist(`threads` $threads | `teams` $teams | `producers` $producers |
           `occupancy` $occupancy | `shared` $shared | `exclusive` $exclusive |
           `assuming` $assumptions)
    attr-dict-with-keyword `` custom<KernelBody>($region)
  }];
  let hasRegionVerifier = 1;
}

def Tile_GroupOp : Tile_Op<"group", [
    HasParent<"KernelOp">, NoRegionArguments, NoTerminator]> {
  let summary = "Independent programs in one launch";
  let description = [{
    Each region is like the body of a kernel with one grid, and gets its own run
    of the launch's workgroups.

    ```mlir
    tile.group { tile.grid ... }, { tile.grid ... }
    ```
  }];
  let regions = (region VariadicRegion<SizedRegion<1>>:$members);
  let assemblyFormat = "attr-dict-with-keyword $members";
  let hasRegionVerifier = 1;
}

def Tile_JoinOp : Tile_Op<"join", [EndsInYield]> {
  let summary = "Grids that share their workgroups and their shared memory";
  let description = [{
    The tiles of all its grids are dealt out as if they followed each other, but
    in each round a workgroup takes one of every grid. So grids that read the
    same data find it in the cache.

    ```mlir
    tile.join () {
      tile.grid ...
      tile.grid ...
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inits);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    attr-dict-with-keyword
    custom<LoopBody>($inits, type($inits), type($results), $region)
  }];
  let hasRegionVerifier = 1;
}

def Tile_GridOp : Tile_Op<"grid", [
    AttrSizedOperandSegments, EndsInYield, NamesArguments]> {
  let summary = "Shares tiles among workgroups";
  let description = [{
    Runs its body once for each of `tiles` (batch, rows, columns), and passes it
    the first batch, row and column of a tile of the size `of`. With `steps`
    along k, each `depth` long, it also shares those out, and passes the slice,
    its first k and its number of steps. Counts may have symbols.

    | Field | Meaning |
    |---|---|
    | `slices` | Equal parts of k (split-K). Each has its own results, unless a `tile.reduce_k` adds them. |
    | `k_cluster` | Workgroups that each take a part of a slice, and meet in `tile.reduce_k` |
    | `stream_k` | The tiles that do not fill a round, and the steps of them that a cluster takes; see `tile.reduce_k` |
    | `group` | Tiles are visited in bands of this height, so that workgroups share operands in the cache. |
    | `by_chiplet` | Each die takes a run of neighbouring tiles. |
    | `cluster` | Workgroups that take tiles one above the other, and share `multicast` copies |
    | `row_cluster` | The workgroups that share rows form a cluster, for `tile.reduce`. Each takes one tile. |
    | `workgroups` | At most so many are launched, and each takes further tiles until none is left. The default is one a tile. |
    | `persistent` | Workgroups also take slices in turn, which are otherwise rows of the launch, and loop where sizes are dynamic. |
    | `snakes` | Every other round of tiles is dealt out backwards, which evens out tiles that get shorter. |
    | `moves_registers` | Producer warps hand all but `producer_registers` to the consumers. |
    | `short_if` | Under this condition, the next kernel may start before this one ends (programmatic dependent launch). |
    | `sizes`, `limits` | As in `gemcut.contract`: tiles beyond them are skipped, and copies and stores end there. `room` is the most of batch, m, n and k, and ragged tiles start at a multiple of `aligned`. |

    ```mlir
    tile.grid tiles [1, 32, 16] of [1, 128, 256] (%batch, %row, %col) {
      ...
    }
    ```
  }];
  let arguments = (ins
    Gemcut_SizesAttr:$tiles, Tile_Counts<3>:$shape,
    OptionalAttr<Gemcut_SizesAttr>:$steps, Tile_CountOrOne:$depth,
    Tile_CountOrOne:$slices, Tile_CountOrOne:$k_cluster,
    OptionalAttr<Tile_Counts<2>>:$stream_k, Tile_CountOrOne:$group,
    UnitAttr:$by_chiplet, Tile_CountOrOne:$cluster, UnitAttr:$row_cluster,
    OptionalAttr<Tile_Count>:$workgroups, UnitAttr:$persistent, UnitAttr:$snakes,
    UnitAttr:$moves_registers,
    DefaultValuedAttr<Tile_Count, "40">:$producer_registers, OptionalAttr<StrAttr>:$short_if,
    Optional<Tile_Buffer>:$sizes, Gemcut_LimitsOrNone:$limits,
    OptionalAttr<ConfinedAttr<Tile_Numbers, [DenseArrayCount<4>]>>:$room,
    Tile_CountOrOne:$aligned, Variadic<AnyType>:$inits
  );
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `tiles` custom<Sizes>($tiles) `of` $shape (`steps` custom<Sizes>($steps)^)?
    (`sizes` `(` $sizes^ `:` type($sizes) `)`)?
    oilist(`depth` $depth | `slices` $slices | `k_cluster` $k_cluster |
           `stream_k` custom<Counts>($stream_k) | `group` $group |
           `by_chiplet` $by_chiplet | `cluster` $cluster |
           `row_cluster` $row_cluster | `workgroups` $workgroups |
           `persistent` $persistent | `snakes` $snakes |
           `moves_registers` $moves_registers |
           `producer_registers` $producer_registers |
           `short_if` $short_if | `limits` $limits |
           `room` custom<Counts>($room) | `aligned` $aligned)
    attr-dict-with-keyword
    custom<LoopBody>($inits, type($inits), type($results), $region)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The arguments that follow the batch, the row and the column.
    enum : unsigned { Slice = 3, FirstK, StepCount };
    ir::Size countTiles() { return ir::productOf(getTiles().getValue()); }
    /// Along all of k.
    ir::Size countSteps() { return getSteps() ? getSteps()->getValue()[0] : 0; }
    /// The second dimension of the launch.
    int64_t countLaunchRows() { return getPersistent() ? 1 : getSlices(); }
    /// The tiles, or parts of tiles, along the launch's first dimension.
    ir::Size countWork();
    /// With dynamic counts, only a bound.
    int64_t countWorkgroups();
    int64_t getClusterSize() {
      return getRowCluster() ? getTiles().getValue()[2].coefficient()
                             : getCluster() * getKCluster();
    }
    bool hasDynamicCounts() { return !countTiles().isStatic(); }
    /// Whether some workgroup takes more than one tile.
    bool revisits();
    /// Whether a reduce_k adds its slices.
    bool addsSlices();
  }];
}

def Tile_ForOp : Tile_Op<"for", [EndsInYield, NamesArguments]> {
  let summary = "A loop";
  let description = [{
    Runs its body `count` times, which may be none. Its index starts at `first`
    and grows by `step`. It carries tiles in registers, and indices.

    `tile-pipeline` starts the copies of its next step early. With an `order`,
    `tile-order-instructions` then spreads a step's instructions out, and keeps
    at most `operand_registers` for what it has read from shared memory. In an
    `interleaved` loop, each wave puts its copies and reads between its matrix
    instructions. In a `ping_pong` loop, one half of the waves multiplies while
    the other half copies and reads. The result is `peeled`: its last step is
    compiled apart, and it brings its own barriers. With warp specialisation, only
    `ping_pong` counts: the consumer warp groups then issue their MMAs in turn.

    ```mlir
    %acc = tile.for %c0 step 64 count %steps (%k)
        iter_args(%partial = %zeros : !tile.registers<128x128xf32>) {
      ...
      tile.yield %next : !tile.registers<128x128xf32>
    }
    ```
  }];
  let arguments = (ins
    Index:$first, Tile_Count:$step, Index:$count, Variadic<AnyType>:$inits,
    OptionalAttr<Tile_Order>:$order,
    DefaultValuedAttr<Tile_Integer, "64">:$operand_registers, UnitAttr:$peeled);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $first `step` $step `count` $count
    oilist(`order` $order | `operand_registers` $operand_registers |
           `peeled` $peeled)
    attr-dict-with-keyword
    custom<LoopBody>($inits, type($inits), type($results), $region)
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getIndex() { return getBody()->getArgument(0); }
  }];
}

def Tile_IfOp : Tile_Op<"if", [NoRegionArguments, EndsInYield]> {
  let summary = "Runs its body under a condition";
  let description = [{
    Where that fails, its results are those listed as `otherwise`. Fetched tiles
    have none, and are then undefined.

    ```mlir
    %masked = tile.if %is_edge otherwise(%scores) -> !tile.registers<128x64xf32> {
      ...
    }
    ```
  }];
  let arguments = (ins I1:$condition, Variadic<Tile_Registers>:$otherwise);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types,
                                 "::mlir::Value":$condition), [{
    build($_builder, $_state, types, condition, ::mlir::ValueRange());
  }]>];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Tile_AnyOp : Tile_Op<"any", [Pure]> {
  let summary = "A condition that holds in each wave with a true element";
  let description = [{
    Waves do not wait for each other, and which elements share one is not
    defined. So it suits a `tile.if` that is harmless where it is not needed, and
    whose body keeps within a wave: maps, loads, and reductions of rows that one
    wave holds.

    ```mlir
    %has_grown = tile.any %exceeds : <128x1xi1>
    ```
  }];
  let arguments = (ins Tile_Registers:$source);
  let results = (outs I1:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["JoinOp", "GridOp", "ForOp", "IfOp", "ReduceKOp", "SpreadOp",
                 "TeamOp"]>]> {
  let summary = "Ends a region, with the values that it gives";
  let description = [{
    ```mlir
    tile.yield %next : !tile.registers<128x128xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{}]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // TILE_STRUCTURE_OPS_TD

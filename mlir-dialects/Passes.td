#ifndef GEMCUT_PASSES_TD
#define GEMCUT_PASSES_TD

include "mlir/Pass/PassBase.td"

def Upgrade : Pass<"gemcut-upgrade", "::mlir::ModuleOp"> {
  let summary = "Brings IR of an earlier version of the gemcut dialect up to date";
  let description = [{
    The dialect is at version 2. Version 1 differs only behind
    `gemcut-to-contraction`, where it wrote dynamic sizes as primes and listed
    them in the module's `gemcut.stand_ins`. They become symbols.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect"];
}

def ImportTosa : Pass<"gemcut-import-tosa", "::mlir::ModuleOp"> {
  let summary = "Lowers TOSA to the linalg and tensor ops that Gemcut takes";
  let description = [{
    Runs upstream's conversions on each function that has a TOSA op. A transposed
    convolution becomes `gemcut.conv bwd_data`.
  }];
}

def SimplifyLinalg : Pass<"gemcut-simplify-linalg", "::mlir::ModuleOp"> {
  let summary = "Rewrites what exporters write into ops that the later passes take";
  let description = [{
    - Drops results with no user, and the assertions inside bodies.
    - An argmax becomes two reductions, and one of booleans a minimum or maximum.
    - `math.fpowi`, `linalg.pack` and `linalg.unpack` are expanded.
    - A `tensor.extract` that only permutes or broadcasts becomes an operand.
    - Booleans in memory become bytes, and unsigned tensors signless ones. Such
      an argument or result gets a `gemcut.type`.
    - A variance of f32 that is spelled in f64 is computed in f32, in two passes.
    - A convolution over inserted zeros becomes `gemcut.conv bwd_data`, and one
      whose groups are split off `gemcut.conv fwd`.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def ChooseLayouts : Pass<"gemcut-choose-layouts", "::mlir::ModuleOp"> {
  let summary = "Puts the channels of images last";
  let description = [{
    In a function with several channels-first convolutions, each of those gets a
    channels-last result, and a filter to match if that is a constant tensor.
    Linalg ops, pads, slices and concatenations pass the order on. Any other op
    reads through a transpose.
  }];
}

def LowerIndexing : Pass<"gemcut-lower-indexing", "::mlir::ModuleOp"> {
  let summary = "Removes linalg.index and tensor.extract from bodies";
  let description = [{
    An index becomes an operand that counts up, from a contraction that yields
    `gemcut.column`. An extraction becomes a `gemcut.lookup` in an operand, and
    gives zero where an index is outside its dimension.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect"];
}

def EvaluateConstants : Pass<"gemcut-evaluate-constants", "::mlir::ModuleOp"> {
  let summary = "Runs on the host what follows from constant tensors alone";
  let description = [{
    Takes the contractions that have no operands, such as a folded batch norm or
    a repacked filter, and gives their readers a `dense_resource`. A result of
    more than 16 MiB is left to its kernel if it outgrows its inputs fourfold.
  }];
}

def ExpandSoftmax : Pass<"gemcut-expand-softmax", "::mlir::ModuleOp"> {
  let summary = "Writes linalg.softmax as reductions and elementwise ops";
  let description = [{
    Subtracts each row's maximum, exponentiates, and multiplies by the reciprocal
    of the row's sum. Unlike upstream's decomposition, it computes in at least
    f32 and rounds once.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::tensor::TensorDialect"];
}

def ToContraction : Pass<"gemcut-to-contraction", "::mlir::ModuleOp"> {
  let summary = "Turns each problem into contractions over views";
  let description = [{
    A convolution becomes an implicit GEMM: im2col is a view, never a buffer.
    Strided backward-data becomes one contraction for each class of stride
    phases that meet the same number of filter taps. Small groups are packed
    side by side. The operands are ordered so that the result is contiguous along
    n, and alpha, beta and the output's type become the epilogue.

    A `linalg` op, named or generic, becomes a contraction if it sums products of
    two tensors, or pools one, under linear index maps. Arithmetic on an operand
    and the addition of `outs` are left as elementwise ops around it.

    AMax reduces one operand, and Khatri-Rao is an epilogue with none. LayerNorm
    becomes `linalg` reductions and elementwise ops, for `gemcut-fuse`.

    Each `?` first gets its symbolic size, in the tensor's `#gemcut.sizes`. The
    module's `gemcut.variant` has the hints, and the conditions that a launch
    checks.
  }];
  let options = [
    Option<"anySize", "any-size", "bool", "false",
           "Assume neither that dynamic sizes are aligned as their hints are, nor that tensors stay under 2 GiB">,
  ];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect"];
}

def FoldViews : Pass<"gemcut-fold-views", "::mlir::ModuleOp"> {
  let summary = "Folds pads, slices, transposes, broadcasts and reshapes into the operands' views";
  let description = [{
    Of those that remain, a reshape that only adds or drops dimensions of size
    one becomes an elementwise op. The others move up to their operands, so that
    an epilogue can read them.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def FindAttention : Pass<"gemcut-find-attention", "::mlir::ModuleOp"> {
  let summary = "Replaces two GEMMs around a softmax by `gemcut.attend`";
  let description = [{
    The softmax may be cut into any elementwise ops, reductions and reshapes. It
    may subtract the largest score or not, and use `exp` or `exp2`. It may divide,
    multiply by a reciprocal or subtract a logarithm, and divide behind the second
    GEMM too. What happens to the scores before it, `linalg.index` included,
    becomes the score function. Nothing else may use the scores or the weights.

    The roundings of the softmax itself are left out. So are those of the scores,
    if they are only scaled and masked by their indices.

    Each `gemcut.attend` also takes over the reshapes, transposes and roundings of
    its results.
  }];
}

def Fuse : Pass<"gemcut-fuse", "::mlir::ModuleOp"> {
  let summary = "Moves elementwise ops and reductions into contractions";
  let description = [{
    Takes `arith` and `math` ops on tensors, and `linalg` ops whose operands are
    full-size, permuted, broadcast or uniform constants.

    - Reductions whose results flow back into their rows, as in a softmax or a
      norm, become `gemcut.fold_row`, in one contraction of no operands with the
      ops around them. That needs a row which a workgroup's registers hold.
    - Ops behind a contraction join its epilogue, also across a reshape. Each of
      their values that is needed elsewhere becomes a result.
    - Any other reduction by one sum, product, maximum or minimum becomes a fused
      reduction (`#gemcut.fold`), and a small contraction that finishes it.
    - Ops before an operand become its `gemcut.prologue`.
    - The rest become contractions of their own.

    Each op keeps its own rounding, so an epilogue that should see unrounded
    accumulators takes an f32 result; reductions run in at least 32 bits. An op that reads
    the function argument in its `outs` updates that argument in place.

    Math functions on f32 and narrower types need no device library. With the
    `afn` flag, `math.exp2` and `arith.divf` become bare instructions that flush
    denormals. An op that cannot be fused gets an error that says why.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def PlaceViews : Pass<"gemcut-place-views", "::mlir::ModuleOp"> {
  let summary = "Folds the remaining tensor ops into views, or copies their results";
  let description = [{
    The inputs of epilogues and prologues read through pads, slices and reshapes.
    Contractions of no operands copy what is still needed then: a concatenation,
    a pad with another value than zero, a returned slice, or a result that is an
    argument or is returned twice. A GEMM that its epilogue has transposed swaps
    its operands, so that it writes along n again.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect"];
}

def ExpandZeroPoints : Pass<"gemcut-expand-zero-points", "::mlir::ModuleOp"> {
  let summary = "Moves zero points and scales of integer operands to the epilogue";
  let description = [{
    Where they stay the same along k, the sum of `(a - za) * (b - zb)` becomes the
    sum of `a * b`, which integer matrix instructions take, less each zero point
    times a sum of the other operand. Reductions before the contraction give
    those sums. In a padded convolution they differ from pixel to pixel.
  }];
  let options = [
    Option<"maxWorkspace", "max-workspace", "int64_t", "-1",
           "The most bytes of those sums; negative for no limit">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FoldConstants : Pass<"gemcut-fold-constants", "::mlir::ModuleOp"> {
  let summary = "Takes the work on constant arguments out of each GEMM";
  let description = [{
    A prologue that does not widen its constant operand becomes a contraction of
    its own, and so does an epilogue's arithmetic on constant vectors. A run of
    f32 additions and multiplications by such vectors, as in a batch norm, first
    becomes one scale and one shift. `gemcut-to-tile` puts these contractions
    into the plan's preparation.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FormPairs : Pass<"gemcut-form-pairs", "::mlir::ModuleOp"> {
  let summary = "Gives two contractions one kernel";
  let description = [{
    Marks a GEMM or convolution `paired`, and moves it right before the
    contraction that takes its result, if that is

    - a GEMM that shares an operand with it, and meets it in its epilogue;
    - a GEMM whose left operand it is, element for element;
    - a reduction of its rows; or
    - a gather of its ragged rows.

    It does so where the cost model finds one kernel faster than two, or where
    the tensor would not fit the workspace. `pairs=fused` and `pairs=apart` in
    `schedule` overrule that, and so do fields that no pair can take.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"gfx942"}], "The chip">,
    Option<"schedule", "schedule", "std::string", "",
           "Fields that override the cost model">,
    Option<"splitK", "split-k", "int64_t", "0",
           "Slices of k, or 0 to let the cost model choose">,
    Option<"maxWorkspace", "max-workspace", "int64_t", "-1",
           "The most bytes of workspace, or -1 for no limit">,
  ];
}

def FormGroups : Pass<"gemcut-form-groups", "::mlir::ModuleOp"> {
  let summary = "Gives GEMMs that share their left operand one launch";
  let description = [{
    Marks up to four GEMMs or convolutions `grouped`, and makes them neighbours,
    if they read one tensor through one view and need nothing of each other.
    Their sizes are static, and they have no prologue or fused reduction.

    It does so where the cost model finds one launch faster. `pairs=fused` and
    `pairs=apart` in `schedule` overrule that, and so does a split of k.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"gfx942"}], "The chip">,
    Option<"schedule", "schedule", "std::string", "",
           "Fields that override the cost model">,
    Option<"splitK", "split-k", "int64_t", "0",
           "Slices of k, or 0 to let the cost model choose">,
  ];
}

def FormDispatches : Pass<"gemcut-form-dispatches", "::mlir::ModuleOp"> {
  let summary = "Marks the contractions that each schedule is chosen for";
  let description = [{
    A dispatch is one contraction, a pair, the members of a group, or the stride
    phases of a backward-data. Each member gets the dictionary `gemcut.dispatch`:

    - `number` counts the function's dispatches from zero.
    - `name` says what it computes, and becomes the kernel's name.
    - `structure` has the views, the types and the kind of epilogue.
    - `key` is the structure's hash, under which tuning tables keep a schedule.

    The copies and reductions that a schedule adds join the dispatch, each with
    its `job`. A `register_percent` there lowers the cost model's budget for
    that dispatch alone.
  }];
}

def PutCodesLeft : Pass<"gemcut-put-codes-left", "::mlir::ModuleOp"> {
  let summary = "Transposes a product whose right operand wgmma can unpack";
  let description = [{
    Only wgmma's left operand can come from registers, where codes of four or
    eight bits become floats. So weights that are B trade places with A, and the
    kernel writes its tiles transposed.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"gfx942"}], "The chip">,
  ];
}

def SelectSchedule : Pass<"gemcut-select-schedule", "::mlir::ModuleOp"> {
  let summary = "Gives each contraction the schedule that the cost model likes best";
  let description = [{
    Records the target on the module as `gemcut.target`. A contraction that has
    a schedule keeps it, if the target can run it. The `grouped` contractions of
    one launch get one schedule, and so do stride phases that it joins.

    `schedule` binds the function's GEMMs. Parts of it such as
    `;1:tile=64x64x64` bind the dispatch with that number, name or key instead.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"gfx942"}], "The chip">,
    Option<"schedule", "schedule", "std::string", "",
           "Fields that override the cost model">,
    Option<"splitK", "split-k", "int64_t", "0",
           "Slices of k, or 0 to let the cost model choose">,
    Option<"maxWorkspace", "max-workspace", "int64_t", "-1",
           "The most bytes of partial sums and copies, or -1 for no limit">,
    Option<"registerPercent", "register-percent", "int64_t", "100",
           "The share of the registers that a schedule may be expected to use">,
  ];
}

def RepackOperands : Pass<"gemcut-repack", "::mlir::ModuleOp"> {
  let summary = "Copies operands to a layout with long, aligned rows, as the schedule asks";
  let description = [{
    A contraction of no operands makes each copy. A matrix gets an aligned pitch.
    An image gets its channels last and padded, and where it has few, the
    filter's width is folded into them. Of a quantised operand, the scales and zero
    points are transposed or interleaved, and so are constant codes of four bits.
  }];
}

def SplitK : Pass<"gemcut-split-k", "::mlir::ModuleOp"> {
  let summary = "Splits k as the schedule asks, with a second contraction to sum the slices";
  let description = [{
    The first contraction writes unrounded partial sums. The second adds them in
    a fixed order and applies the epilogue, so results repeat bit for bit.

    Stream-K, and a `kcluster` on CDNA, need no second contraction. They get
    their scratch: on Hopper from one that clears the flags at its start, and on
    CDNA from one that writes nothing and is not launched.
  }];
}

def SplitReductions : Pass<"gemcut-split-folds", "::mlir::ModuleOp"> {
  let summary = "Cuts each fused reduction into the parts that single waves hold";
  let description = [{
    The contraction that finishes the reduction then joins those parts in a
    fixed order, so it needs no atomics and repeats bit for bit.
  }];
}

def ToTile : Pass<"gemcut-to-tile", "::mlir::ModuleOp"> {
  let summary = "Turns each scheduled contraction into a kernel and a launch";
  let description = [{
    Functions lose their results, and take flat buffers for their inputs, their
    outputs and one workspace. The kernels go into a `gpu.module`, as
    programs in the tile dialect. Each has its dispatch's name,
    and equal launches share one kernel.

    Tensors share workspace where their lifetimes allow. Offsets that follow
    from dynamic sizes are formulas, in a launch's `gemcut.offsets`.
  }];
  let dependentDialects = ["::gemcut::tile::TileDialect",
                           "::mlir::gpu::GPUDialect"];
}

def AssignLayouts : Pass<"tile-assign-layouts", "::mlir::ModuleOp"> {
  let summary = "Decides which thread holds, and which bank stores, each element";
  let description = [{
    Each `tile.mma` gets an instruction, which fixes the layout of its
    accumulator. Layouts spread from there through maps, reductions and loops,
    and back to loads and constants. A tile that none reaches gets runs along its
    rows. Where two layouts meet, the pass adds a `tile.convert_layout`, or a
    `tile.share` before an mma. No later pass changes a layout.

    Each copy gets an engine, a layout for the threads that move it, and a swizzle
    under which neither those writes nor the mma's reads meet in a bank. Each
    access gets the `covers` that its indices prove.
  }];
}

def AllocateShared : Pass<"tile-allocate-shared", "::mlir::ModuleOp"> {
  let summary = "Gives everything in shared memory its offset";
  let description = [{
    Each `tile.copy` and `tile.share` gets a ring. Copies that follow each other
    move through their rings together, and with warp specialisation they share
    mbarriers. Reductions, conversions and stores get their scratch. The members
    of a group or a join all start at offset zero.
  }];
}

def PipelineLoops : Pass<"tile-pipeline", "::mlir::ModuleOp"> {
  let summary = "Software pipelining: starts each step's copies in the step before";
  let description = [{
    A copy becomes a cursor, a fetch and a fill of a slot. A cursor that follows
    its loop along the columns is advanced, and any other is made anew. The
    fetch moves one step ahead, and with DMA or ping-pong the fill does too.

    With warp specialisation nothing moves, since the producers will run ahead.
    There the stages count on from loop to loop and from tile to tile.
  }];
}

def SpecializeWarps : Pass<"tile-specialize-warps", "::mlir::ModuleOp"> {
  let summary = "Warp specialisation: splits a kernel into producers and consumers";
  let description = [{
    Takes kernels whose instruction reads shared memory itself. The producers
    keep the copies, and the consumers everything else. Each side waits for the
    other on the mbarriers of a slot. In a loop that only accumulates, a step's
    MMAs run on while the slots of the step before are handed back.
  }];
}

def OrderInstructions : Pass<"tile-order-instructions", "::mlir::ModuleOp"> {
  let summary = "Writes the steps of a loop with an `order` instruction by instruction";
  let description = [{
    Its `tile.mma` ops become reads and issues, in an order that the back end
    must keep, with the barriers that this order needs. The loop may hold only
    copies, and mmas that share their left operand.
  }];
}

def InsertBarriers : Pass<"tile-insert-barriers", "::mlir::ModuleOp"> {
  let summary = "Puts a barrier between accesses to shared memory that conflict";
  let description = [{
    Two accesses conflict if they may be to the same slot or scratch, and one
    writes. That includes those of a loop's next step, and of a workgroup's next
    tile. Slots that mbarriers guard need none.
  }];
}

def LowerTiles : Pass<"tile-lower", "::mlir::ModuleOp"> {
  let summary = "Turns each workgroup's program into a thread's, op by op";
  let description = [{
    A tile becomes the vectors that one thread holds, and each op the
    instructions of the chip. Each `tile.launch` gets its shape, and the recipes
    of its TMA descriptors.
  }];
}

def ToLLVM : Pass<"gemcut-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers the kernels to the LLVM, ROCDL and NVVM dialects";
}

def Serialize : Pass<"gemcut-serialize", "::mlir::ModuleOp"> {
  let summary = "Compiles each gpu.module to a gpu.binary";
  let description = [{
    Gives a linked code object for AMD chips, and PTX for NVIDIA's. A code
    object that keeps registers in scratch memory is marked `spills`.
  }];
  let options = [
    Option<"format", "format", "std::string", [{"binary"}],
           "binary, asm, or llvm for optimised LLVM IR">,
  ];
}

#endif // GEMCUT_PASSES_TD

// The ops that passes add: rings, pipelines, barriers, warp roles, and single
// matrix instructions.

#ifndef TILE_PIPELINE_OPS_TD
#define TILE_PIPELINE_OPS_TD

include "Tile/TileBase.td"

def Tile_RingOp : Tile_Op<"ring", [Pure]> {
  let summary = "Slots in shared memory";
  let description = [{
    They start at byte `offset`, and lie `stride` bytes apart.

    ```mlir
    %ring = tile.ring slots 4 offset 65536 stride 16384
    ```
  }];
  let arguments = (ins Tile_Count:$slots, Tile_Number:$offset, Tile_Count:$stride);
  let results = (outs Tile_Ring:$result);
  let assemblyFormat = "`slots` $slots `offset` $offset `stride` $stride attr-dict";
}

def Tile_MbarriersOp : Tile_Op<"mbarriers"> {
  let summary = "The mbarriers that guard the slots of some rings";
  let description = [{
    Each slot has a `full` barrier, on which the producers and their copies
    arrive, and an `empty` one, on which each warp of a team does, across the
    cluster. `tile-specialize-warps` counts those arrivals.

    ```mlir
    %barriers = tile.mbarriers %a, %b offset 196608 arrivals [1, 8]
    ```
  }];
  let arguments = (ins
    Variadic<Tile_Ring>:$rings, Tile_Number:$offset,
    OptionalAttr<Tile_Counts<2>>:$arrivals);
  let results = (outs Tile_Barriers:$result);
  let assemblyFormat = "$rings `offset` $offset (`arrivals` $arrivals^)? attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = "int64_t countSlots();";
}

def Tile_FirstStageOp : Tile_Op<"first_stage", [Pure]> {
  let summary = "The first slot of a ring";
  let description = [{
    A stage of mbarriers also counts the passes through their rings. A stage of
    a ring serves all rings that have its one or two slots and its stride.

    ```mlir
    %stage = tile.first_stage %ring : !tile.ring
    ```
  }];
  let arguments = (ins AnyTypeOf<[Tile_Ring, Tile_Barriers]>:$of);
  let results = (outs Tile_Stage:$result);
  let assemblyFormat = "$of attr-dict `:` type($of)";
}

def Tile_NextStageOp : Tile_Op<"next_stage", [Pure]> {
  let summary = "The slot after a stage's, or `count` slots on";
  let description = [{
    ```mlir
    %next = tile.next_stage %stage
    ```
  }];
  let arguments = (ins Tile_Stage:$stage, Optional<Index>:$count);
  let results = (outs Tile_Stage:$result);
  let assemblyFormat = "$stage (`by` $count^)? attr-dict";
}

def Tile_SlotOp : Tile_Op<"slot", [Pure]> {
  let summary = "The tile in a ring at a stage";
  let description = [{
    ```mlir
    %lhs = tile.slot %ring[%stage] : <128x64xf16, #swizzle>
    ```
  }];
  let arguments = (ins Tile_Ring:$ring, Tile_Stage:$stage);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = "$ring `[` $stage `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_CursorOp : Tile_Op<"cursor", [Pure, AttrSizedOperandSegments]> {
  let summary = "Works out the addresses of a tile";
  let description = [{
    Has the fields of the `tile.copy` or `tile.load` that gives a `tile`.

    ```mlir
    %cursor = tile.cursor %a[%batch, %row, %k] : memref<32768xf16> via #view
        covers [1, 128, 64] by tma for !tile.shared<128x64xf16, #swizzle>
    ```
  }];
  let arguments = !con((ins
    Tile_Buffer:$source, Index:$batch, Index:$row, Index:$col,
    Gemcut_ViewAttr:$view, Tile_Counts<3>:$covers, Tile_Engine:$engine,
    TypeAttrOf<Tile_Operand>:$tile, OptionalAttr<Tile_LayoutAttr>:$layout,
    UnitAttr:$multicast, UnitAttr:$round_tf32, UnitAttr:$overflows,
    UnitAttr:$overlaps, UnitAttr:$trims, UnitAttr:$resident), Tile_IndirectFields);
  let results = (outs Tile_Cursor:$result);
  let assemblyFormat = !strconcat([{
    $source `[` $batch `,` $row `,` $col `]` `:` type($source)
    `via` qualified($view) }], Tile_IndirectSyntax, [{
    `covers` $covers `by` $engine
    oilist(`layout` qualified($layout) | `multicast` $multicast |
           `round_tf32` $round_tf32 | `overflows` $overflows |
           `overlaps` $overlaps | `trims` $trims | `resident` $resident)
    attr-dict `for` $tile
  }]);
  let hasVerifier = 1;
}

def Tile_AdvanceOp : Tile_Op<"advance", [Pure]> {
  let summary = "Moves a cursor to the next tile along the columns";
  let description = [{
    It adds with carries, and needs no division.

    ```mlir
    %next = tile.advance %cursor
    ```
  }];
  let arguments = (ins Tile_Cursor:$cursor);
  let results = (outs Tile_Cursor:$result);
  let assemblyFormat = "$cursor attr-dict";
}

def Tile_FetchOp : Tile_Op<"fetch"> {
  let summary = "The part of a copy that needs no slot";
  let description = [{
    With the engine `registers`, starts to load the tile at the cursor. Other
    engines can only prepare their addresses.

    ```mlir
    %fetched = tile.fetch %cursor
    ```
  }];
  let arguments = (ins Tile_Cursor:$cursor);
  let results = (outs Tile_Fetched:$result);
  let assemblyFormat = "$cursor attr-dict";
}

def Tile_RefetchOp : Tile_Op<"refetch"> {
  let summary = "Starts a part of a fetch's loads";
  let description = [{
    Gives `fetched`, with one of `parts` equal shares loaded anew at the cursor.
    All the parts in turn do what one `tile.fetch` does.

    ```mlir
    %next = tile.refetch %fetched at %cursor part 1 of 4
    ```
  }];
  let arguments = (ins
    Tile_Fetched:$fetched, Tile_Cursor:$cursor, Tile_Number:$part, Tile_Count:$parts);
  let results = (outs Tile_Fetched:$result);
  let assemblyFormat = "$fetched `at` $cursor `part` $part `of` $parts attr-dict";
  let hasVerifier = 1;
}

def Tile_RoundOp : Tile_Op<"round"> {
  let summary = "Rounds some fetched words ahead of their fill";
  let description = [{
    Takes a thread's 32-bit words from `begin` up to `end` to TF32, or to bf16.

    ```mlir
    %rounded = tile.round %fetched words 0 to 4
    ```
  }];
  let arguments = (ins Tile_Fetched:$fetched, Tile_Number:$begin, Tile_Number:$end);
  let results = (outs Tile_Fetched:$result);
  let assemblyFormat = "$fetched `words` $begin `to` $end attr-dict";
}

def Tile_FillOp : Tile_Op<"fill", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile into a slot";
  let description = [{
    The engines other than `registers` only start to. TMA counts its bytes on
    the full barrier of `signal`. `part` picks one of a wave's loads by DMA, and
    `rounded` says that all words have passed `tile.round`.

    ```mlir
    tile.fill %slot from %fetched : <128x64xf16, #swizzle>, !tile.fetched
    ```
  }];
  let arguments = (ins
    Tile_Shared:$slot, AnyTypeOf<[Tile_Fetched, Tile_Registers]>:$source,
    Optional<Tile_Barriers>:$barriers, Optional<Tile_Stage>:$stage,
    OptionalAttr<Tile_Number>:$part, UnitAttr:$rounded);
  let assemblyFormat = [{
    $slot `from` $source (`signal` $barriers^ `[` $stage `]`)?
    (`part` $part^)? (`rounded` $rounded^)?
    attr-dict `:` type($slot) `,` type($source)
  }];
}

def Tile_ReceiveOp : Tile_Op<"receive", [Pure]> {
  let summary = "The tile that a fetch has loaded into registers";
  let description = [{
    ```mlir
    %scales = tile.receive %fetched : <128x128xf8E8M0FNU, #layout>
    ```
  }];
  let arguments = (ins Tile_Fetched:$fetched);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = "$fetched attr-dict `:` type($result)";
}

class Tile_StepTestOp<string mnemonic> : Tile_Op<mnemonic, [HasParent<"ForOp">]> {
  let description = "```mlir\n%condition = tile." # mnemonic # "\n```";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_HasNextOp : Tile_StepTestOp<"has_next"> {
  let summary = "Whether another step of the loop follows this one";
}

def Tile_HasPreviousOp : Tile_StepTestOp<"has_previous"> {
  let summary = "Whether a step of the loop came before this one";
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for the threads that share tiles, and for their accesses";
  let description = [{
    AMD's waves can say what they finish first, and only one `half` of them can
    take part, which puts that half one barrier behind.

    ```mlir
    tile.barrier after shared_and_dma
    ```
  }];
  let arguments = (ins
    OptionalAttr<Tile_Awaited>:$awaited,
    OptionalAttr<ConfinedAttr<Tile_Number, [IntMaxValue<1>]>>:$half);
  let assemblyFormat = "(`after` $awaited^)? (`half` $half^)? attr-dict";
}

def Tile_RolesOp : Tile_Op<"roles", [NoRegionArguments, SingleBlock, NoTerminator]> {
  let summary = "Gives consumer and producer warps their own programs";
  let description = [{
    Sets up the mbarriers first. With `one_producer` a single thread runs the
    producers' program, as TMA needs no more.

    ```mlir
    tile.roles one_producer consumers { tile.grid ... } producers { tile.grid ... }
    ```
  }];
  let arguments = (ins UnitAttr:$one_producer);
  let regions = (region SizedRegion<1>:$consumers, SizedRegion<1>:$producers);
  let assemblyFormat = [{
    (`one_producer` $one_producer^)? attr-dict-with-keyword
    `consumers` $consumers `producers` $producers
  }];
}

def Tile_WaitOp : Tile_Op<"wait"> {
  let summary = "Waits until a slot is full, or empty";
  let description = [{
    `fence` lets wgmma see what threads have written there.

    ```mlir
    tile.wait full %barriers[%stage]
    ```
  }];
  let arguments = (ins
    Tile_SlotState:$state, Tile_Barriers:$barriers, Tile_Stage:$stage,
    UnitAttr:$fence);
  let assemblyFormat = "$state $barriers `[` $stage `]` (`fence` $fence^)? attr-dict";
}

def Tile_ArriveOp : Tile_Op<"arrive"> {
  let summary = "Arrives on a slot's barrier";
  let description = [{
    Consumers arrive on the empty one. Producers arrive on the full one once for
    each engine: behind their fills, or for TMA before them, expecting the bytes
    of what they have fetched.

    ```mlir
    tile.arrive full %barriers[%stage] by tma expecting %a, %b
    ```
  }];
  let arguments = (ins
    Tile_SlotState:$state, Tile_Barriers:$barriers, Tile_Stage:$stage,
    OptionalAttr<Tile_Engine>:$engine, Variadic<Tile_Fetched>:$expected);
  let assemblyFormat = [{
    $state $barriers `[` $stage `]` (`by` $engine^)? (`expecting` $expected^)?
    attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_MmaWaitOp : Tile_Op<"mma_wait"> {
  let summary = "Waits for `async` MMAs";
  let description = [{
    All but the last `pending` are then complete. It gives the accumulators of
    complete ones for any use.

    ```mlir
    %done = tile.mma_wait %acc : <128x256xf32, #layout>
    ```
  }];
  let arguments = (ins Variadic<Tile_Registers>:$accumulators, Tile_NumberOrZero:$pending);
  let results = (outs Variadic<Tile_Registers>:$results);
  let assemblyFormat = [{
    $accumulators (`pending` $pending^)? attr-dict
    `` custom<SameTiles>(type($accumulators), type($results))
  }];
  let hasVerifier = 1;
}

def Tile_TeamOp : Tile_Op<"team", [HasParent<"GridOp">, NoRegionArguments, EndsInYield]> {
  let summary = "Runs its body in one of two teams of ping-pong consumers";
  let description = [{
    The other team waits for the body's `tile.hand_over`. Until then, the slots
    of its own tile could still be in an earlier pass through the ring.

    ```mlir
    tile.team %owner { ... }
    ```
  }];
  let arguments = (ins Index:$owner);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$owner attr-dict-with-keyword $region";
}

def Tile_HandOverOp : Tile_Op<"hand_over", [HasParent<"TeamOp">]> {
  let summary = "Lets the other team start on the next tile";
  let description = [{
    ```mlir
    tile.hand_over
    ```
  }];
  let assemblyFormat = "attr-dict";
}

class Tile_TurnOp<string mnemonic> : Tile_Op<mnemonic> {
  let description = [{
    The consumer warp groups take turns in a fixed order, so that one multiplies
    while the others compute on their results.
  }] # "\n    ```mlir\n    tile." # mnemonic # "\n    ```";
  let assemblyFormat = "attr-dict";
}

def Tile_TakeTurnOp : Tile_TurnOp<"take_turn"> {
  let summary = "Waits until the warp group before this one has passed its turn";
}

def Tile_PassTurnOp : Tile_TurnOp<"pass_turn"> {
  let summary = "Lets the next warp group take its turn";
}

def Tile_WaveOp : Tile_Op<"wave", [Pure]> {
  let summary = "Describes an mma whose instructions are written one by one";
  let description = [{
    Has the fields and the `types` of that `tile.mma`. A wave's block of the
    accumulator is a grid of fragments. A step has several rounds, each of which
    reads every fragment of each operand once.

    ```mlir
    %wave = tile.wave "mfma_16x16x16_f16" waves [2, 2] types [!lhs, !rhs, !acc]
    ```
  }];
  let arguments = (ins
    StrAttr:$instruction, Tile_Counts<2>:$waves,
    TypeAttrOf<Tile_Shared>:$lhs, TypeAttrOf<Tile_Shared>:$rhs,
    TypeAttrOf<Tile_Registers>:$accumulator,
    OptionalAttr<Tile_WindowAttr>:$window);
  let results = (outs Tile_Wave:$result);
  let assemblyFormat = [{
    $instruction `waves` $waves (`window` qualified($window)^)? attr-dict
    `types` ` ` `[` $lhs `,` $rhs `,` $accumulator `]`
  }];
  let hasVerifier = 1;
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "Reads one fragment of an operand from shared memory";
  let description = [{
    ```mlir
    %a = tile.read %wave lhs %slot round 0 fragment 3 : <128x64xf16, #swizzle>
    ```
  }];
  let arguments = (ins
    Tile_Wave:$wave, Tile_Side:$side, Tile_Shared:$slot,
    Optional<Tile_Registers>:$scales, Tile_Number:$round, Tile_Number:$fragment);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = [{
    $wave $side $slot (`scaled` `(` $scales^ `:` type($scales) `)`)?
    `round` $round `fragment` $fragment attr-dict `:` type($slot)
  }];
}

def Tile_ZeroFragmentOp : Tile_Op<"zero_fragment", [Pure]> {
  let summary = "A fragment that adds nothing";
  let description = [{
    ```mlir
    %nothing = tile.zero_fragment %wave lhs
    ```
  }];
  let arguments = (ins Tile_Wave:$wave, Tile_Side:$side, UnitAttr:$scaled);
  let results = (outs Tile_Fragment:$result);
  let assemblyFormat = "$wave $side (`scaled` $scaled^)? attr-dict";
}

def Tile_IssueOp : Tile_Op<"issue", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "One matrix instruction";
  let description = [{
    Multiplies one `part` of the k that two fragments hold, and adds that `into`
    a fragment of the accumulator.

    ```mlir
    %next = tile.issue %wave %a, %b, %partial part 0 into 5 : <128x128xf32, #layout>
    ```
  }];
  let arguments = (ins
    Tile_Wave:$wave, Tile_Fragment:$lhs, Tile_Fragment:$rhs,
    Tile_Registers:$accumulator, Tile_Number:$part, Tile_Number:$into);
  let results = (outs Tile_Registers:$result);
  let assemblyFormat = [{
    $wave $lhs `,` $rhs `,` $accumulator `part` $part `into` $into attr-dict `:`
    type($accumulator)
  }];
}

def Tile_SpreadOp : Tile_Op<"spread", [NoRegionArguments, EndsInYield]> {
  let summary = "Deals matrix instructions out among accesses to memory";
  let description = [{
    The ops of the first region become many loads and stores. Those of the
    second go between them, and a store gets twice the share of a load. The
    results are what the two yield.

    ```mlir
    %fetched, %next = tile.spread -> !tile.fetched, !acc { ... } among { ... }
    ```
  }];
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$accesses, SizedRegion<1>:$mmas);
  let assemblyFormat = [{
    attr-dict-with-keyword (`->` type($results)^)? $accesses `among` $mmas
  }];
  let hasRegionVerifier = 1;
}

def Tile_KeepOrderOp : Tile_Op<"keep_order"> {
  let summary = "The back end moves no instruction across this point";
  let description = [{
    ```mlir
    tile.keep_order
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_PriorityOp : Tile_Op<"priority"> {
  let summary = "Among the waves of a SIMD, the highest priority issues first";
  let description = [{
    ```mlir
    tile.priority 1
    ```
  }];
  let arguments = (ins ConfinedAttr<Tile_Number, [IntMaxValue<3>]>:$level);
  let assemblyFormat = "$level attr-dict";
}

#endif // TILE_PIPELINE_OPS_TD

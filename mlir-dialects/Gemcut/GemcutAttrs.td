#ifndef GEMCUT_ATTRS_TD
#define GEMCUT_ATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Gemcut_Dialect : Dialect {
  let name = "gemcut";
  let cppNamespace = "::gemcut::ir";
  let summary = "GEMM, convolution and their neighbours on tensors";
  let description = [{
    The problems that Gemcut compiles, and the one contraction that they all
    become.

    Shapes may be dynamic; an argument's `gemcut.hint` gives the shape to choose
    schedules for. Tensors are packed in row-major order unless their encoding is
    a `#gemcut.strides`. Elements of four and six bits are packed
    too, from the lowest bit of a byte. A function may state the alignment of
    its buffers in bytes with `gemcut.alignment` (default 16), and name its
    arguments and results for the launch plan with `gemcut.name`. What follows
    from arguments with `gemcut.constant` is computed once, in the plan's
    preparation.
  }];
  let useDefaultAttributePrinterParser = 1;
  let discardableAttrs = (ins
    "::mlir::IntegerAttr":$alignment,
    "::mlir::StringAttr":$target
  );
  let hasOperationAttrVerify = 1;
}

def Gemcut_StridesAttr : AttrDef<Gemcut_Dialect, "Strides"> {
  let mnemonic = "strides";
  let summary = "How a tensor that is not packed lies in memory";
  let description = [{
    As a tensor's encoding, gives the distance in elements between neighbours
    along each dimension. A stride of zero broadcasts an input.

    ```mlir
    tensor<512x60xf16, #gemcut.strides<64, 1>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$strides);
  let assemblyFormat = "`<` $strides `>`";
}

def Gemcut_SizesAttr : AttrDef<Gemcut_Dialect, "Sizes"> {
  let mnemonic = "sizes";
  let summary = "Sizes that may have symbols";
  let description = [{
    Each is a product of a constant and symbols, which are at least one. The
    symbols `s0`, `s1` and so on are the `?` of the function's arguments, in
    order, and any other is a formula of those in quotes.

    As a tensor's encoding, it says what each `?` is. `gemcut-to-contraction`
    gives every dynamic tensor one.

    ```mlir
    tensor<?x?x64xf16, #gemcut.sizes<[s0, "s1 / 8" * 8, 64]>>
    ```
  }];
  let parameters = (ins AttrParameter<"::gemcut::ir::Sizes", "the sizes",
                                      "const ::gemcut::ir::Sizes &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Gemcut_ViewAttr : AttrDef<Gemcut_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "A buffer seen as a batch of matrices";
  let description = [{
    Maps an index (batch, row, column) to an element of a buffer in three steps:

    1. Each of the three indices splits into digits, with the listed extents.
    2. A linear map takes the digits to coordinates.
    3. The coordinates, times `strides`, sum to the element's offset.

    Where a coordinate lies outside its entry of `bounds`, a read gives zero and
    a write is dropped. `align` is the alignment of the buffer in bytes.

    The results listed behind `terms` are no coordinates. Where one is out of
    bounds, the element is a zero that only fills up a tile: the contraction has no
    term there, even if the other operand is infinite or NaN. Nor are those behind
    `repeats`, which promise that the element is the same for all their values
    within bounds.

    Any number may have symbols, as in `#gemcut.sizes`. Those of the map are its
    symbols `c0`, `c1` and so on, whose values follow `where`.

    This is the im2col matrix of a padded 3x3 convolution. Its rows are the
    pixels and its columns the filter taps and channels:

    ```mlir
    #gemcut.view<[] x [8, 56, 56] x [3, 3, 64],
                 (n, p, q, r, s, c) -> (n, p + r - 1, q + s - 1, c),
                 bounds [8, 56, 56, 64], strides [200704, 3584, 64, 1], align 16>
    ```

    This is the last row of a `tensor<?x?xf16>`:

    ```mlir
    #gemcut.view<[] x [] x [s1], (d0)[c0] -> (c0, d0) where [s0 - 1],
                 bounds [s0, s1], strides [s1, 1], align 16>
    ```
  }];
  let parameters = (ins AttrParameter<"::gemcut::ir::View", "the view",
                                      "const ::gemcut::ir::View &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Gemcut_ViewArrayAttr : TypedArrayAttrBase<Gemcut_ViewAttr, "views">;

def Gemcut_ScheduleAttr : AttrDef<Gemcut_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "Every tuning choice for one contraction";
  let description = [{
    Holds the string that `--schedule` takes. A field that it leaves out has its default.

    ```mlir
    #gemcut.schedule<"mma=wgmma_f16,tile=128x256x64,waves=2x1,stages=4,cluster=2,group=8,split=1">
    ```
  }];
  let parameters = (ins AttrParameter<"::gemcut::ir::Schedule", "the choices",
                                      "const ::gemcut::ir::Schedule &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Gemcut_Direction : I32EnumAttr<"Direction", "which tensor is computed", [
    I32EnumAttrCase<"Forward", 0, "fwd">,
    I32EnumAttrCase<"BackwardData", 1, "bwd_data">,
    I32EnumAttrCase<"BackwardWeight", 2, "bwd_weight">]> {
  let cppNamespace = "::gemcut::ir";
}

def Gemcut_Combiner : I32EnumAttr<"Combiner", "how a reduction joins two values", [
    I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Mul", 1, "mul">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
    I32EnumAttrCase<"MaxNum", 4, "maxnum">,
    I32EnumAttrCase<"MinNum", 5, "minnum">]> {
  let cppNamespace = "::gemcut::ir";
}
def Gemcut_CombinerOrAdd
    : DefaultValuedAttr<Gemcut_Combiner, "::gemcut::ir::Combiner::Add">;

def Gemcut_ReductionAttr : AttrDef<Gemcut_Dialect, "Reduction"> {
  let mnemonic = "fold";
  let summary = "A reduction of an epilogue's values";
  let description = [{
    Joins the values in each box of `grain` (batches, rows, columns), where 0
    stands for all. The result is packed, with one element for each box. `max`
    and `min` give NaN if they meet one, and `maxnum` and `minnum` skip it.

    ```mlir
    #gemcut.fold<add, [1, 0, 1]>
    ```
  }];
  let parameters = (ins EnumParameter<Gemcut_Combiner>:$combiner,
                        ArrayRefParameter<"int64_t">:$grain);
  let assemblyFormat = "`<` $combiner `,` ` ` `[` $grain `]` `>`";
  let genVerifyDecl = 1;
}

def Gemcut_ReductionArrayAttr : TypedArrayAttrBase<Gemcut_ReductionAttr, "reductions">;

def Gemcut_Limits : I32BitEnumAttr<"Limits", "sizes that are read on the device", [
    I32BitEnumAttrCaseNone<"None", "none">,
    I32BitEnumAttrCaseBit<"M", 0, "m">, I32BitEnumAttrCaseBit<"N", 1, "n">,
    I32BitEnumAttrCaseBit<"K", 2, "k">,
    I32BitEnumAttrCaseBit<"Ragged", 3, "ragged">,
    // For a ragged GEMM that has been transposed.
    I32BitEnumAttrCaseBit<"RaggedN", 4, "ragged_n">]> {
  let cppNamespace = "::gemcut::ir";
}
def Gemcut_LimitsOrNone
    : DefaultValuedAttr<Gemcut_Limits, "::gemcut::ir::Limits::None">;

defvar Gemcut_Elements = [
  F16, BF16, F32, F64, I8, I32, F8E4M3FN, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ,
  F6E2M3FN, F6E3M2FN, F4E2M1FN, F8E8M0FNU, I<4>, UI<4>, UI8];
// What is no operand of a product may also be an index.
defvar Gemcut_Stored = !listconcat(Gemcut_Elements, [I16, I64]);

#endif // GEMCUT_ATTRS_TD

#ifndef GEMCUT_ATTRS_TD
#define GEMCUT_ATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Gemcut_Dialect : Dialect {
  let name = "gemcut";
  let cppNamespace = "::gemcut::ir";
  let summary = "GEMM and convolution on tensors";
  let description = [{
    The problems that Gemcut compiles, and the one contraction that they all
    become.

    Tensors have static shapes. They are packed in row-major order unless their
    encoding is a `#gemcut.strides`. A function may state the alignment of
    its buffers in bytes with `gemcut.alignment` (default 16), and name its
    arguments and results for the launch plan with `gemcut.name`.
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

    This is the im2col matrix of a padded 3x3 convolution. Its rows are the
    pixels and its columns the filter taps and channels:

    ```mlir
    #gemcut.view<[] x [8, 56, 56] x [3, 3, 64],
                 (n, p, q, r, s, c) -> (n, p + r - 1, q + s - 1, c),
                 bounds [8, 56, 56, 64], strides [200704, 3584, 64, 1], align 16>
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
    Holds the string that `--schedule` takes, with every field set.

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

#endif // GEMCUT_ATTRS_TD

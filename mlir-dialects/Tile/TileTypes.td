#ifndef TILE_TYPES_TD
#define TILE_TYPES_TD

include "Tile/TileEnums.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::gemcut::tile";
  let summary = "The program of one workgroup";
  let description = [{
    A small language of whole tiles: loops, copies into shared memory, matrix
    MMAs, elementwise maps, row reductions and stores. A tile has a batch,
    rows and columns, and is never changed once it is made. Numbers of type
    `index` are the same in all threads, and `arith` ops compute with them.

    A program need not say which thread holds what, where a tile lies in shared
    memory, or how threads synchronise. Passes add that, with the ops from
    `tile.ring` on.

    Passes move loads ahead, so a kernel must not read what it writes to global
    memory, unless a store replaces the very elements that it reads.
  }];
  let dependentDialects = ["::gemcut::ir::GemcutDialect",
                           "::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which thread holds which elements of a tile";
  let description = [{
    A thread's number and the number of one of its values split into digits,
    least significant first. `4:cols*8` is a digit of four values, each of which
    moves eight columns on. Threads that differ in a digit of `copies` hold the
    same elements, and of those that differ in a digit of `first` only the first
    holds any.

    ```mlir
    #tile.layout<threads [16:rows*1, 4:cols*8, 2:rows*16],
                 values [4:cols*1, 2:cols*4], fragment 4>
    ```

    Here thread 17 holds columns 8 to 15 of row 1. A `fragment` is the values
    that one matrix instruction accumulates. In threads whose number has the bit
    `traded`, even and odd fragments have changed places.
  }];
  let parameters = (ins
    ArrayRefParameter<"::gemcut::tile::Mode">:$threads,
    ArrayRefParameter<"::gemcut::tile::Mode">:$values,
    DefaultValuedParameter<"int64_t", "0">:$fragment,
    DefaultValuedParameter<"int64_t", "0">:$traded
  );
  let assemblyFormat = [{
    `<` `threads` custom<Modes>($threads) `,` `values` custom<Modes>($values)
    `` custom<Fragments>($fragment, $traded) `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t countThreads() const { return countOf(getThreads()); }
    int64_t countValues() const { return countOf(getValues()); }
    /// The longest runs of neighbours that a thread handles as one vector.
    Run getRun() const;
    /// The first element of each of thread 0's runs, in row-major order.
    llvm::SmallVector<ir::Triple> listRuns() const;
    /// The bits of a lane's number that move it along each group.
    ir::Triple getLaneBits(int64_t waveSize) const;
    /// What remains where `shape` has a size of one.
    LayoutAttr sliced(const ir::Triple &shape) const;
    /// That of a partial reduction: a column for each thread along a row.
    LayoutAttr withOneColumnEach() const;
    /// Whether each thread holds the same elements in both, in whatever order.
    bool holdsSameElements(LayoutAttr other) const;
    /// The size of the tile whose elements it reaches once each, if it does.
    std::optional<ir::Triple> getCoveredShape() const;
  }];
}

def Tile_SwizzleAttr : AttrDef<Tile_Dialect, "Swizzle"> {
  let mnemonic = "swizzle";
  let summary = "Where a tile's bytes lie in shared memory";
  let description = [{
    A line is a row (`k_major`) or a column (`mn_major`), and the batch counts as
    further rows. The tile is cut into panels that are `bytes` wide, and within
    a panel the 16-byte units of a line are XORed with the line's number. That
    is the pattern of TMA and wgmma. A `skew` gives instead what each bit of the
    line's number XORs in. Sixteen elements of six bits take the first 12 bytes
    of a unit.

    ```mlir
    #tile.swizzle<k_major, 128, skew [0, 1, 2, 4, 0, 0, 0, 0]>
    ```
  }];
  let parameters = (ins
    EnumParameter<Tile_Major>:$major, "int64_t":$bytes,
    OptionalArrayRefParameter<"int64_t">:$skew);
  let assemblyFormat =
      "`<` $major `,` $bytes (`,` `skew` ` ` `[` $skew^ `]`)? `>`";
  let genVerifyDecl = 1;
}

def Tile_WindowAttr : AttrDef<Tile_Dialect, "Window"> {
  let mnemonic = "window";
  let summary = "Taps of a filter that share one copy of their inputs";
  let description = [{
    Operand `image` has a row for each `run` of neighbouring pixels, and a plane
    for each input of a run. The other operand has a plane for each tap. Pixel
    `p` meets plane `p * pixel_step + t * tap_step` under tap `t`. The planes are
    the batch's last digit, or with `in_k` that of k. With `shifts_rows` the
    image has one plane, and a tap only moves its first row.

    ```mlir
    #tile.window<taps = 3, image = 0, run = 4, pixel_step = 1, tap_step = 1>
    ```
  }];
  let parameters = (ins
    "int64_t":$taps, "unsigned":$image, "int64_t":$run, "int64_t":$pixel_step,
    "int64_t":$tap_step, DefaultValuedParameter<"bool", "false">:$in_k,
    DefaultValuedParameter<"bool", "false">:$shifts_rows);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

class Tile_TileType<string name, string spelling, string placement>
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = spelling;
  let parameters = (ins "int64_t":$batch, "int64_t":$height, "int64_t":$width,
                        "::mlir::Type":$elementType, placement:$layout);
  let builders = [TypeBuilderWithInferredContext<
      (ins "const ::gemcut::ir::Triple &":$shape, "::mlir::Type":$element,
           CArg<placement, "{}">:$layout), [{
    return $_get(element.getContext(), shape[0], shape[1], shape[2], element,
                 layout);
  }]>];
  code shapeAccessor = [{
    ir::Triple getShape() const { return {getBatch(), getHeight(), getWidth()}; }
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Tile_Registers
    : Tile_TileType<"Registers", "registers", "::gemcut::tile::LayoutAttr"> {
  let summary = "A tile in registers";
  let description = [{
    A batch of one is not written. `tile-assign-layouts` adds the layout.

    ```mlir
    !tile.registers<128x64xf32>
    !tile.registers<4x128x1xf32, #layout>
    ```
  }];
  let extraClassDeclaration = shapeAccessor # [{
    RegistersType with(LayoutAttr layout) const {
      return get(getShape(), getElementType(), layout);
    }
  }];
}

def Tile_Shared
    : Tile_TileType<"Shared", "shared", "::gemcut::tile::SwizzleAttr"> {
  let summary = "A tile in shared memory";
  let description = [{
    An operand of `tile.mma`, or a column of its scales. Its columns are k, and its batch the planes of a
    `#tile.window`. `tile-assign-layouts` adds the swizzle.

    ```mlir
    !tile.shared<128x64xf16, #tile.swizzle<k_major, 128>>
    ```
  }];
  let extraClassDeclaration = shapeAccessor # [{
    SharedType with(SwizzleAttr swizzle) const {
      return get(getShape(), getElementType(), swizzle);
    }
    /// Of all planes.
    int64_t getRows() const { return getBatch() * getHeight(); }
    int64_t getDepth() const { return getWidth(); }
    bool isKMajor() const { return getLayout().getMajor() == Major::K; }
    /// The room that one element takes.
    int64_t getElementBits() const {
      return llvm::PowerOf2Ceil(getElementType().getIntOrFloatBitWidth());
    }
    int64_t getBytes() const {
      return getRows() * getDepth() * getElementBits() / 8;
    }
  }];
}

class Tile_Handle<string name, string spelling, string what>
    : TypeDef<Tile_Dialect, name> {
  let mnemonic = spelling;
  let summary = what;
}

def Tile_Ring : Tile_Handle<"Ring", "ring", "Slots in shared memory">;
def Tile_Stage : Tile_Handle<"Stage", "stage", "A position in a ring">;
def Tile_Barriers
    : Tile_Handle<"Barriers", "barriers", "The mbarriers of a ring's slots">;
def Tile_Cursor
    : Tile_Handle<"Cursor", "cursor", "The addresses of a tile in global memory">;
def Tile_Fetched
    : Tile_Handle<"Fetched", "fetched", "A tile on its way from global memory">;
def Tile_Prefetched
    : Tile_Handle<"Prefetched", "prefetched", "Epilogue operands on their way">;
def Tile_Wave : Tile_Handle<"Wave", "wave", "A wave's share of an mma">;
def Tile_Fragment
    : Tile_Handle<"Fragment", "fragment", "An operand of matrix instructions">;

class Tile_List<string what> : OptionalArrayRefParameter<"int64_t", what>;

def Tile_TensorMapAttr : AttrDef<Tile_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "The recipe for a TMA descriptor";
  let description = [{
    The runtime encodes the descriptor once it knows the address of launch
    operand `operand`. Lists run from the innermost dimension outwards. With
    corners the mode is im2col, and `box` holds channels and pixels. With `tf32`,
    loads round each f32 to the nearest TF32.

    ```mlir
    #tile.tensor_map<operand 0 + 0, bytes 2, sizes [64, 512], strides [128],
                     steps [1, 1], box [64, 128], swizzle 128>
    ```
  }];
  let parameters = (ins
    "unsigned":$operand, "int64_t":$byteOffset, "unsigned":$elementBytes,
    ArrayRefParameter<"int64_t">:$sizes,
    ArrayRefParameter<"int64_t">:$byteStrides,
    ArrayRefParameter<"int64_t">:$steps,
    ArrayRefParameter<"int64_t">:$box,
    "unsigned":$swizzleBytes,
    Tile_List<"lower corner">:$lowerCorner, Tile_List<"upper corner">:$upperCorner,
    DefaultValuedParameter<"bool", "false">:$tf32
  );
  let assemblyFormat = [{
    `<` `operand` $operand `+` $byteOffset `,` `bytes` $elementBytes `,`
    `sizes` ` ` `[` $sizes `]` `,` `strides` ` ` `[` $byteStrides `]` `,`
    `steps` ` ` `[` $steps `]` `,` `box` ` ` `[` $box `]` `,` `swizzle` $swizzleBytes
    (`,` `corners` ` ` `[` $lowerCorner^ `]` ` ` `[` $upperCorner `]`)?
    (`tf32` $tf32^)? `>`
  }];
}

#endif // TILE_TYPES_TD

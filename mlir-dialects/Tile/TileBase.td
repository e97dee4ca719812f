#ifndef TILE_BASE_TD
#define TILE_BASE_TD

include "Gemcut/GemcutAttrs.td"
include "Tile/TileTypes.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Buffer : ConfinedType<MemRefRankOf<Gemcut_Stored, [1]>, [],
                               "flat buffer", "::mlir::MemRefType">;
def Tile_Operand : AnyTypeOf<[Tile_Shared, Tile_Registers]>;

// Unlike I64Attr, its accessors are signed.
def Tile_Integer : TypedSignlessIntegerAttrBase<
    I64, "int64_t", "64-bit signless integer attribute"> {
  let convertFromStorage = "$_self.getInt()";
}
def Tile_Count
    : ConfinedAttr<Tile_Integer, [IntPositive, IntMaxValue<2147483647>]>;
def Tile_Number
    : ConfinedAttr<Tile_Integer, [IntNonNegative, IntMaxValue<2147483647>]>;
def Tile_CountOrOne : DefaultValuedAttr<Tile_Count, "1">;
def Tile_NumberOrZero : DefaultValuedAttr<Tile_Number, "0">;
class Tile_Counts<int count> : ConfinedAttr<DenseI64ArrayAttr, [
    DenseArrayCount<count>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;
def Tile_Numbers
    : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayNonNegative<DenseI64ArrayAttr>]>;

// What a copy, and its cursor, take from memory besides their tile.
defvar Tile_IndirectFields = (ins
  OptionalAttr<Tile_Axis>:$ending, Optional<Index>:$end,
  Optional<Tile_Buffer>:$indices, OptionalAttr<Gemcut_ViewAttr>:$index_view);
defvar Tile_IndirectSyntax = [{
  (`until` $ending^ $end)?
  (`gather` `(` $indices^ `:` type($indices) `via` qualified($index_view) `)`)?
}];

defvar NamesArguments =
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>;
defvar EndsInYield = SingleBlockImplicitTerminator<"YieldOp">;

#endif // TILE_BASE_TD

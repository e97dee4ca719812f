// The DS instructions that load, store and update LDS.

#include "Lds.h"
#include "Transfer.h"

using llvm::StringRef;

namespace gemcut::sim {
namespace {

/// Sets the bits of `bytes` bytes at each address. `alignment` divides both.
GEMCUT_INLINE void markAll(uint8_t *map, const uint32_t *addresses,
                           size_t lanes, unsigned bytes, unsigned alignment) {
  if (alignment == 16) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < lanes; ++lane)
      std::memset(map + addresses[lane] / 8, 0xff, 2);
    return;
  }
  uint8_t bits = (1U << alignment) - 1;
  for (unsigned part = 0; part < bytes; part += alignment) {
    if (alignment == 8) {
#pragma GCC unroll 8
      for (size_t lane = 0; lane < lanes; ++lane)
        map[(addresses[lane] + part) / 8] = 0xff;
    } else {
#pragma GCC unroll 4
      for (size_t lane = 0; lane < lanes; ++lane)
        map[(addresses[lane] + part) / 8] |= bits
                                             << (addresses[lane] + part) % 8;
    }
  }
}

GEMCUT_INLINE void runLds(Wave &wave, const Op &op) {
  uint64_t exec = wave.mask(op.mask);
  if (!exec)
    return;
  Lds &lds = *wave.lds;
  alignas(64) uint32_t addresses[maxLanes];
  const uint32_t *base = wave.row(op.sources[0]);
  uint32_t offset = op.immediate;
  AddressSpread spread =
      gatherAddresses(addresses, wave.lanes, exec,
                      [=](size_t lane) { return base[lane] + offset; });
  if (uint64_t{spread.highest} + op.bytes <= lds.bytes &&
      op.access != AccessKind::Atomic && lds.canRecordQuickly(wave)) {
    markAll(lds.mapOf(op.access), addresses, wave.lanes, op.bytes,
            1U << std::countr_zero(spread.bits | op.bytes));
  } else {
    forActiveLanes(exec, [&](unsigned lane) {
      checkAtomicAlignment(op, lane, addresses[lane]);
      lds.record(wave, op, lane, addresses[lane]);
    });
  }
  transferAt(wave, op, reinterpret_cast<uintptr_t>(lds.data()), addresses,
             exec);
}

void emitLds(Translator &t, const AccessForm &form, Operand result,
             Operand data, Operand address, int32_t offset) {
  emitAccess(t, clonesOf<runLds>[t.host], form, result, data, address, offset);
}

/// Two accesses at two offsets, which count in units of `stride` values.
void translatePair(Translator &t, Statement &statement, const AccessForm &form,
                   unsigned stride) {
  bool loads = form.access == AccessKind::Load;
  Operand address = t.vectorRegisters(statement.operand(loads));
  Operand results = loads ? t.vectorRegisters(statement.operand(0)) : Operand{};
  uint8_t dwords = form.bytes / 4;
  if (loads && t.overlap(t.part(results, 0, dwords), address))
    address = t.compute("v_mov_b32", address);
  for (unsigned i = 0; i < 2; ++i) {
    int64_t offset =
        statement.takeNumber(i ? "offset1" : "offset0").value_or(0);
    emitLds(t, form, loads ? t.part(results, i * dwords, dwords) : Operand{},
            loads ? Operand{} : t.vectorRegisters(statement.operand(1 + i)),
            address, offset * stride * form.bytes);
  }
}

void translateAtomic(Translator &t, Statement &statement, StringRef name) {
  StringRef operation = name.split('_').first, type = name.rsplit('_').second;
  bool returns = name.contains("_rtn_");
  if (name.count('_') != 1U + returns)
    throw Unsupported("it is not simulated");
  bool compares = operation == "cmpst" || operation == "cmpstore";
  StringRef common = compares                      ? "cmpswap"
                     : operation.ends_with("xchg") ? "swap"
                                                   : operation;
  AccessForm form =
      parseAccessForm(AccessKind::Atomic, common.str() + "_" + type.str());
  Operand data = t.vectorRegisters(statement.operand(1 + returns));
  if (compares) {
    // The new value goes first; ds_cmpst names the expected one first.
    Operand both = t.temporary(2 * data.dwords);
    for (unsigned i = 0; i < 2; ++i)
      t.move(
          t.part(both, (i ^ (operation == "cmpst")) * data.dwords, data.dwords),
          t.vectorRegisters(statement.operand(1 + returns + i)));
    data = both;
  }
  emitLds(t, form,
          returns ? t.vectorRegisters(statement.operand(0)) : Operand{}, data,
          t.vectorRegisters(statement.operand(returns)),
          statement.takeNumber("offset").value_or(0));
}

} // namespace

void emitDirectLdsStore(Translator &t, Operand data, int32_t offset) {
  Operand m0{slot::M0, Operand::Scalar, 1};
  Operand address =
      t.compute("v_lshl_add_u32",
                {t.laneNumbers(), t.constant(data.dwords == 1 ? 2 : 4), m0});
  emitLds(t, {AccessKind::Store, uint8_t(4 * data.dwords)}, {}, data, address,
          offset);
}

bool translateLds(Translator &t, Statement &statement) {
  StringRef name = statement.mnemonic;
  if (!name.consume_front("ds_"))
    return false;
  bool loads = name.consume_front("load");
  if (!loads &&
      (name.starts_with("storexchg") || !name.consume_front("store"))) {
    translateAtomic(t, statement, name);
    return true;
  }
  AccessKind access = loads ? AccessKind::Load : AccessKind::Store;
  if (name.consume_front("2st64_") || name.consume_front("_2addr_stride64_")) {
    translatePair(t, statement, parseAccessForm(access, name), 64);
  } else if (name.consume_front("2_") || name.consume_front("_2addr_")) {
    translatePair(t, statement, parseAccessForm(access, name), 1);
  } else {
    AccessForm form = parseAccessForm(access, name.drop_front());
    Operand first = t.vectorRegisters(statement.operand(0));
    Operand second = t.vectorRegisters(statement.operand(1));
    int32_t offset = statement.takeNumber("offset").value_or(0);
    if (loads)
      emitLds(t, form, first, {}, second, offset);
    else
      emitLds(t, form, {}, second, first, offset);
  }
  return true;
}

} // namespace gemcut::sim

#include "DeferredCopy.h"

#include "Tracer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace gemcut::sim {

DeferredCopy::DeferredCopy(std::shared_ptr<const Dispatch> dispatch,
                           const SimulatorOptions &options,
                           Allocation &workspace)
    : dispatch(std::move(dispatch)), runner(*this->dispatch, options),
      workspace(workspace) {
  runner.run(0);
  pattern = std::move(runner.memory.lazyTraffic[&workspace].stores);
  runner.memory.lazyTraffic.clear();
  mergeRanges(pattern);
  for (ByteRange &range : llvm::reverse(pattern))
    range = {range.begin - pattern[0].begin, range.end - pattern[0].begin};
}

uint64_t DeferredCopy::startOf(uint64_t workgroup) {
  auto [start, isNew] = starts.try_emplace(workgroup, workspace.bytes);
  if (!isNew)
    return start->second;
  runner.run(workgroup);
  std::vector<ByteRange> stores =
      std::move(runner.memory.lazyTraffic[&workspace].stores);
  runner.memory.lazyTraffic.clear();
  mergeRanges(stores);
  llvm::append_range(workspace.written, stores);
  llvm::append_range(workspace.sources, stores);
  if (!stores.empty())
    start->second = stores[0].begin;
  return start->second;
}

void DeferredCopy::write(std::span<const ByteRange> needed) {
  // The starts from which some part of the pattern meets a needed range.
  std::vector<ByteRange> wanted;
  for (ByteRange range : needed)
    for (ByteRange part : pattern)
      if (range.end > part.begin)
        wanted.push_back({std::max(range.begin + 1, part.end) - part.end,
                          range.end - part.begin});
  mergeRanges(wanted);

  uint64_t next = 0, total = dispatch->workgroups();
  for (ByteRange range : wanted) {
    if (next < total && startOf(next) < range.begin)
      next = *llvm::partition_point(llvm::seq(total), [&](uint64_t workgroup) {
        return startOf(workgroup) < range.begin;
      });
    while (next < total && startOf(next) < range.end)
      ++next;
  }
  mergeRanges(workspace.written);
}

void DeferredCopy::supply(std::span<const std::unique_ptr<DeferredCopy>> copies,
                          const Dispatch &reader,
                          const SimulatorOptions &options,
                          std::span<const uint64_t> workgroups) {
  SimulatorOptions unchecked = options;
  unchecked.checksSynchronization = false;
  WorkgroupRunner runner(reader, unchecked);
  uint64_t lineBytes = reader.chip.cacheLineBytes();
  std::map<const Allocation *, llvm::BitVector> loaded;
  for (uint64_t workgroup : workgroups) {
    Tracer tracer(reader.chip, reader.loaded.program, reader.space,
                  reader.waves());
    runner.run(workgroup, &tracer);
    for (const auto &[buffer, use] : tracer.buffers)
      loaded[buffer] |= use.lines;
  }
  for (const std::unique_ptr<DeferredCopy> &copy : copies) {
    std::vector<ByteRange> needed;
    for (uint64_t line : loaded[&copy->workspace].set_bits()) {
      if (needed.empty() || needed.back().end != line * lineBytes)
        needed.push_back({line * lineBytes, line * lineBytes});
      needed.back().end += lineBytes;
    }
    copy->write(needed);
  }
}

} // namespace gemcut::sim

#include "Runner.h"

#include "Kernels/Host.h"
#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Support/EmbeddedFile.h"
#include "gemcut/Support/HostMemory.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

namespace gemcut {
/// Kernels/Device.cc for each AMD chip by its name, and as "ptx", and
/// Kernels/TensorDevice.cc with "tensors-" before those names.
std::span<const EmbeddedFile> verifierKernels();
} // namespace gemcut

namespace gemcut::verify {
namespace {

/// The items for about a tenth of a millisecond, which is worth a thread.
int64_t hostBatchOf(Kernel kernel, const Job &job) {
  switch (kernel) {
  case Kernel::Paint:
  case Kernel::Inspect:
    return 65536;
  case Kernel::SumInF32:
  case Kernel::SumInF64:
    return 8192 / (job.run.termsPerSlice + 16) + 1;
  case Kernel::TotalResults:
  case Kernel::TotalLines:
    return 64;
  case Kernel::Attend:
    return 8;
  default:
    return 2048;
  }
}

int64_t hostBatchOf(TensorKernel kernel, const TensorJob &job) {
  if (kernel == TensorKernel::Contract)
    return 8192 / (job.depth.points + 16) + 1;
  if (kernel == TensorKernel::Reduce)
    return 16384 * job.slices / (job.depth.points + 1) + 1;
  return 16384;
}

std::optional<std::string_view> kernelsNamed(std::string_view name) {
  for (const EmbeddedFile &file : verifierKernels())
    if (file.name == name)
      return file.contents;
  return std::nullopt;
}

template <typename Value>
ArgumentBytes argument(const Value &value) {
  auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

} // namespace

class Runner::OnHost : public Runner {
public:
  OnHost(Device &device, unsigned threads)
      : Runner(device, threads, hostTile, 4096),
        sums(std::make_unique_for_overwrite<std::byte[]>(sumBytes())) {}

private:
  void reach(const Region &region, Access access,
             const std::function<void(const Region &)> &use) override {
    size_t bytes = itemsOf(region) * cellBytes(region.storage);
    auto copy = std::make_unique_for_overwrite<std::byte[]>(bytes);
    if (access == Access::Read)
      device.download({copy.get(), bytes}, startOf(region));
    use(movedTo(region, reinterpret_cast<uint64_t>(copy.get())));
    if (access == Access::Write)
      device.upload(startOf(region), {copy.get(), bytes});
  }

  void share(std::span<const std::byte> bytes,
             const std::function<void(uint64_t)> &use) override {
    use(reinterpret_cast<uint64_t>(bytes.data()));
  }

  std::vector<Totals> total(Kernel kernel, Job job, int64_t items) override {
    std::vector<Totals> totals(items);
    job.totals = reinterpret_cast<uint64_t>(totals.data());
    run(kernel, job, items);
    return totals;
  }

  Memory allocate(uint64_t bytes) override {
    struct Owner {
      std::unique_ptr<std::byte[]> bytes;
      uint64_t address = reinterpret_cast<uint64_t>(bytes.get());
    };
    auto owner = std::make_shared<Owner>(
        Owner{std::make_unique_for_overwrite<std::byte[]>(bytes)});
    return {owner, &owner->address};
  }
  void write(uint64_t to, std::span<const std::byte> from) override {
    std::memcpy(reinterpret_cast<void *>(to), from.data(), from.size());
  }
  void read(std::span<std::byte> to, uint64_t from) override {
    std::memcpy(to.data(), reinterpret_cast<const void *>(from), to.size());
  }
  double usualBytes() const override { return 0x1p29; }
  void requireMemory(double bytes) const override {
    if (bytes > usualBytes())
      requireHostMemory(bytes);
  }
  TileShape contractTile() const override { return hostContractTile; }

  Findings run(Kernel kernel, const Job &job, int64_t items) override {
    return runInBatches(kernel, job, items);
  }
  Findings run(TensorKernel kernel, const TensorJob &job,
               int64_t items) override {
    return runInBatches(kernel, job, items);
  }

  Findings runInBatches(auto kernel, const auto &job, int64_t items) {
    int64_t batch = hostBatchOf(kernel, job);
    Findings all;
    std::mutex mutex;
    parallelFor(divideUp(items, batch), threads, [&](int64_t i) {
      Findings found =
          runOnHost(kernel, job, i * batch, std::min(items, (i + 1) * batch));
      std::lock_guard lock(mutex);
      all.add(found);
    });
    return all;
  }

  uint64_t sumsAddress() override {
    return reinterpret_cast<uint64_t>(sums.get());
  }

  std::unique_ptr<std::byte[]> sums;
};

class Runner::OnDevice : public Runner {
public:
  /// The simulator gains nothing from a wide grid.
  OnDevice(Device &device, unsigned threads, const std::string &chip)
      : Runner(device, threads, deviceTile,
               device.kind() == Device::Kind::Simulator ? 1 << 9 : 1 << 18),
        chip(chip), module(device.load(kernelsNamed(chip).value())),
        sums(device, sumBytes()), findings(device, width * sizeof(Findings)) {}

private:
  void reach(const Region &region, Access access,
             const std::function<void(const Region &)> &use) override {
    use(region);
  }

  void share(std::span<const std::byte> bytes,
             const std::function<void(uint64_t)> &use) override {
    if (bytes.empty())
      return use(0);
    DeviceBuffer copy(device, bytes.size());
    device.upload(copy.address(), bytes);
    use(copy.address());
  }

  std::vector<Totals> total(Kernel kernel, Job job, int64_t items) override {
    std::vector<Totals> totals(items);
    if (items == 0)
      return totals;
    DeviceBuffer results(device, items * sizeof(Totals));
    job.totals = results.address();
    run(kernel, job, items);
    device.download(std::as_writable_bytes(std::span(totals)), job.totals);
    return totals;
  }

  Findings run(Kernel kernel, const Job &job, int64_t items) override {
    // In the order of the enumeration.
    constexpr struct {
      const char *name;
      bool reports = false;
    } entries[] = {{"verifyPaint"},
                   {"verifyInspect", true},
                   {"verifySumInF32"},
                   {"verifySumInF64"},
                   {"verifyCompare", true},
                   {"verifyTotalResults"},
                   {"verifyTotalLines"},
                   {"verifyCompareNormalization", true},
                   {"verifyCompareKronecker", true},
                   {"verifyAttend", true}};
    auto [name, reports] = entries[static_cast<int>(kernel)];
    return launch(*module, name, argument(job), items, reports);
  }

  Memory allocate(uint64_t bytes) override {
    struct Owner {
      DeviceBuffer buffer;
      uint64_t address = buffer.address();
    };
    auto owner = std::make_shared<Owner>(Owner{DeviceBuffer(device, bytes)});
    return {owner, &owner->address};
  }
  void write(uint64_t to, std::span<const std::byte> from) override {
    device.upload(to, from);
  }
  void read(std::span<std::byte> to, uint64_t from) override {
    device.download(to, from);
  }
  double usualBytes() const override { return 0x1p31; }
  TileShape contractTile() const override { return deviceContractTile; }

  Findings run(TensorKernel kernel, const TensorJob &job,
               int64_t items) override {
    // In the order of the enumeration.
    constexpr std::array names = {"verifyLoad", "verifyApply", "verifyCheck",
                                  "verifyReduce", "verifyContract"};
    if (!tensorModule)
      tensorModule = device.load(kernelsNamed("tensors-" + chip).value());
    return launch(*tensorModule, names[static_cast<int>(kernel)], argument(job),
                  items, kernel == TensorKernel::Check);
  }

  Findings launch(Module &from, const char *name, ArgumentBytes job,
                  int64_t items, bool reports) {
    if (items == 0)
      return {};
    auto groups = static_cast<uint32_t>(
        divideUp(std::min(items, width), deviceWorkgroup));
    Share work = {items, groups * deviceWorkgroup,
                  reports ? findings.address() : 0};
    from.launch(name, {{groups, 1, 1}, {deviceWorkgroup, 1, 1}},
                std::array{std::move(job), argument(work)});
    return reports ? collect(work.threads) : Findings();
  }

  Findings collect(int64_t slots) {
    constexpr uint32_t groups = 2;
    constexpr int64_t few = groups * deviceWorkgroup;
    if (slots > few)
      module->launch(
          "verifyMerge", {{groups, 1, 1}, {deviceWorkgroup, 1, 1}},
          std::array{argument(Share{slots, few, findings.address()})});
    std::vector<Findings> parts(std::min(slots, few));
    device.download(std::as_writable_bytes(std::span(parts)),
                    findings.address());
    Findings all;
    for (const Findings &part : parts)
      all.add(part);
    return all;
  }

  uint64_t sumsAddress() override { return sums.address(); }

  std::string chip;
  std::unique_ptr<Module> module, tensorModule;
  DeviceBuffer sums, findings;
};

std::unique_ptr<Runner> Runner::create(Device &device,
                                       const VerifierOptions &options) {
  std::string name =
      device.kind() == Device::Kind::Cuda ? "ptx" : device.target();
  if (options.onDevice.value_or(device.kind() != Device::Kind::Simulator) &&
      kernelsNamed(name)) {
    auto runner = std::make_unique<OnDevice>(device, options.threads, name);
    runner->isRequired = options.onDevice.has_value();
    return runner;
  }
  if (options.onDevice == true)
    throwBadInput("this build has no verification kernels for ", name);
  return onHost(device, options.threads);
}

std::unique_ptr<Runner> Runner::onHost(Device &device, unsigned threads) {
  return std::make_unique<OnHost>(device, threads);
}

size_t Runner::sumBytes() const {
  return width * tile.rows * tile.columns * sizeof(double);
}

void Runner::paint(const Region &region) {
  reach(region, Access::Write,
        [&](const Region &near) { run(Kernel::Paint, {near}, itemsOf(near)); });
}

Findings Runner::inspect(const Region &region) {
  Findings findings;
  reach(region, Access::Read, [&](const Region &near) {
    findings = run(Kernel::Inspect, {near}, itemsOf(near));
  });
  return findings;
}

void Runner::forEachRun(Job &job, Kernel sumKernel,
                        const std::function<void()> &use) {
  constexpr int64_t fewestTerms = 512, mostSlices = 2048;
  int64_t tiles = tilesOf(job.contraction, tile);
  int64_t terms = termsOf(job.contraction);
  for (int64_t first = 0; first < tiles; first += width) {
    int64_t count = std::min(width, tiles - first);
    int64_t slices = std::clamp<int64_t>(
        std::min(width / count, terms / fewestTerms), 1, mostSlices);
    job.run = {first, count, slices,
               static_cast<int64_t>(divideUp(terms, slices)), sumsAddress()};
    run(sumKernel, job, count * slices);
    use();
  }
}

Findings Runner::compare(Job job, std::span<const Contraction> parts,
                         Kernel sumKernel) {
  Findings all;
  reach(job.region, Access::Read, [&](const Region &near) {
    job.region = near;
    for (const Contraction &part : parts) {
      job.contraction = part;
      forEachRun(job, sumKernel, [&] {
        all.add(run(Kernel::Compare, job, job.run.tiles * tile.rows));
      });
    }
  });
  return all;
}

Findings Runner::compareElements(Job job, Kernel kernel,
                                 std::span<const std::byte> table) {
  Findings all;
  reach(job.region, Access::Read, [&](const Region &near) {
    job.region = near;
    share(table, [&](uint64_t address) {
      job.table = address;
      all = run(kernel, job, near.end);
    });
  });
  return all;
}

std::vector<Totals> Runner::totalResults(Job job, Kernel sumKernel) {
  const Contraction &problem = job.contraction;
  int64_t columns = problem.columns, rowTiles = rowTilesOf(problem, tile);
  int64_t bandsPerGroup = divideUp(rowTiles, bandTiles);
  auto bandOf = [&](int64_t tileIndex) {
    int64_t rowTile = tileIndex / divideUp(columns, tile.columns);
    return rowTile / rowTiles * bandsPerGroup + rowTile % rowTiles / bandTiles;
  };
  std::vector<Totals> all(problem.groups * columns);
  forEachRun(job, sumKernel, [&] {
    job.firstBand = bandOf(job.run.firstTile);
    int64_t end = bandOf(job.run.firstTile + job.run.tiles - 1) + 1;
    std::vector<Totals> parts =
        total(Kernel::TotalResults, job, (end - job.firstBand) * columns);
    const Totals *part = parts.data();
    for (int64_t band = job.firstBand; band < end; ++band)
      for (int64_t column = 0; column < columns; ++column)
        all[band / bandsPerGroup * columns + column].add(*part++);
  });
  return all;
}

std::vector<Totals> Runner::totalLines(const Source &source, const Lines &lines,
                                       std::span<const double> centres) {
  Job job = {.region = {.source = source}, .lines = lines};
  int64_t pieces = divideUp(lines.length, pieceLength);
  std::vector<Totals> parts;
  share(std::as_bytes(centres), [&](uint64_t address) {
    job.table = centres.empty() ? 0 : address;
    parts = total(Kernel::TotalLines, job, lines.count * pieces);
  });
  if (pieces == 1)
    return parts;
  std::vector<Totals> all(lines.count);
  for (size_t i = 0; i < parts.size(); ++i)
    all[i / pieces].add(parts[i]);
  return all;
}

} // namespace gemcut::verify

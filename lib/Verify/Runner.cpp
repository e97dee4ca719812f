#include "Runner.h"

#include "Kernels/Host.h"
#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Support/EmbeddedFile.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>
#include <mutex>

namespace gemcut {
/// Kernels/Device.cc for each AMD chip by its name, and as "ptx".
std::span<const EmbeddedFile> verifierKernels();
} // namespace gemcut

namespace gemcut::verify {
namespace {

bool isSum(Kernel kernel) {
  return kernel == Kernel::SumInF32 || kernel == Kernel::SumInF64;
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
    size_t bytes = itemsOf(region) * bytesOf(region.storage);
    auto copy = std::make_unique_for_overwrite<std::byte[]>(bytes);
    if (access == Access::Read)
      device.download({copy.get(), bytes}, startOf(region));
    use(movedTo(region, reinterpret_cast<uint64_t>(copy.get())));
    if (access == Access::Write)
      device.upload(startOf(region), {copy.get(), bytes});
  }

  Findings run(Kernel kernel, const Job &job, int64_t items) override {
    // About a tenth of a millisecond, which is worth a thread.
    int64_t batch = isSum(kernel) ? 8192 / (job.run.termsPerSlice + 16) + 1
                    : kernel == Kernel::Compare ? 2048
                                                : 65536;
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
  OnDevice(Device &device, unsigned threads, std::string_view binary)
      : Runner(device, threads, deviceTile,
               device.kind() == Device::Kind::Simulator ? 1 << 9 : 1 << 18),
        module(device.load(binary)), sums(device, sumBytes()),
        findings(device, width * sizeof(Findings)) {}

private:
  void reach(const Region &region, Access access,
             const std::function<void(const Region &)> &use) override {
    use(region);
  }

  Findings run(Kernel kernel, const Job &job, int64_t items) override {
    constexpr const char *names[] = {"verifyPaint", "verifyInspect",
                                     "verifySumInF32", "verifySumInF64",
                                     "verifyCompare"};
    bool reports = kernel == Kernel::Inspect || kernel == Kernel::Compare;
    auto groups = static_cast<uint32_t>(
        divideUp(std::min(items, width), deviceWorkgroup));
    Share share = {items, groups * deviceWorkgroup,
                   reports ? findings.address() : 0};
    module->launch(names[static_cast<int>(kernel)],
                   {{groups, 1, 1}, {deviceWorkgroup, 1, 1}},
                   std::array{argument(job), argument(share)});
    return reports ? collect(share.threads) : Findings();
  }

  Findings collect(int64_t slots) {
    constexpr uint32_t groups = 2;
    constexpr int64_t few = groups * deviceWorkgroup;
    if (slots > few)
      module->launch(
          "verifyFold", {{groups, 1, 1}, {deviceWorkgroup, 1, 1}},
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

  std::unique_ptr<Module> module;
  DeviceBuffer sums, findings;
};

std::unique_ptr<Runner> Runner::create(Device &device,
                                       const VerifierOptions &options) {
  std::string name =
      device.kind() == Device::Kind::Cuda ? "ptx" : device.target();
  if (options.onDevice.value_or(device.kind() != Device::Kind::Simulator))
    for (const EmbeddedFile &file : verifierKernels())
      if (file.name == name)
        return std::make_unique<OnDevice>(device, options.threads,
                                          file.contents);
  if (options.onDevice == true)
    throwBadInput("this build has no verification kernels for ", name);
  return std::make_unique<OnHost>(device, options.threads);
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

Findings Runner::compare(Job job, Kernel sumKernel) {
  constexpr int64_t fewestTerms = 512, mostSlices = 2048;
  int64_t tiles = tilesOf(job.contraction, tile);
  int64_t terms = termsOf(job.contraction);
  Findings all;
  reach(job.region, Access::Read, [&](const Region &near) {
    job.region = near;
    for (int64_t first = 0; first < tiles; first += width) {
      int64_t count = std::min(width, tiles - first);
      int64_t slices = std::clamp<int64_t>(
          std::min(width / count, terms / fewestTerms), 1, mostSlices);
      job.run = {first, count, slices,
                 static_cast<int64_t>(divideUp(terms, slices)), sumsAddress()};
      run(sumKernel, job, count * slices);
      all.add(run(Kernel::Compare, job, count * tile.rows));
    }
  });
  return all;
}

} // namespace gemcut::verify

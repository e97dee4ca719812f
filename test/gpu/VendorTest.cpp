// A peer's time means something only if it computes the same problem.

#include "gemcut/Vendor/Vendor.h"
#include "CudaTest.h"
#include "TestSupport.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Problems/Reading.h"

#include <map>
#include <random>

namespace gemcut {
namespace {

using Index = std::vector<int64_t>;

/// Small integers, so that every order of summation gives the same result.
struct HostTensor {
  Operand operand;
  std::vector<float> values;

  float &at(const Index &index) {
    int64_t offset = 0;
    for (size_t i = 0; i < index.size(); ++i)
      offset += index[i] * operand.axes[i].stride;
    return values[offset];
  }
};
using Tensors = std::map<std::string, HostTensor>;

void forEachIndex(const Index &sizes,
                  const std::function<void(const Index &)> &visit) {
  Index index(sizes.size());
  for (size_t axis = 0; axis < sizes.size();) {
    visit(index);
    for (axis = 0; axis < sizes.size() && ++index[axis] == sizes[axis]; ++axis)
      index[axis] = 0;
  }
}

void compute(const GemmProblem &gemm, Tensors &tensors) {
  forEachIndex({gemm.batch, gemm.m, gemm.n}, [&](const Index &i) {
    double sum = 0;
    for (int64_t k = 0; k < gemm.k; ++k)
      sum +=
          tensors["a"].at({i[0], i[1], k}) * tensors["b"].at({i[0], k, i[2]});
    double c = gemm.beta == 0 ? 0 : tensors[gemm.inPlace ? "d" : "c"].at(i);
    tensors["d"].at(i) = static_cast<float>(gemm.alpha * sum + gemm.beta * c);
  });
}

void compute(const ConvProblem &conv, Tensors &tensors) {
  for (auto &[name, tensor] : tensors)
    if (tensor.operand.isOutput)
      std::ranges::fill(tensor.values, 0);
  size_t rank = conv.input.size();
  Index sizes = {conv.n, conv.groups, conv.k / conv.groups,
                 conv.c / conv.groups};
  for (const Index &part : {conv.output(), conv.filter})
    sizes.insert(sizes.end(), part.begin(), part.end());
  forEachIndex(sizes, [&](const Index &i) {
    Index inX = {i[0], i[1], i[3]}, inW = {i[1], i[2], i[3]},
          inY = {i[0], i[1], i[2]};
    for (size_t d = 0; d < rank; ++d) {
      int64_t out = i[4 + d], tap = i[4 + rank + d];
      inX.push_back(out * conv.stride[d] + tap * conv.dilation[d] -
                    conv.padBegin[d]);
      if (inX.back() < 0 || inX.back() >= conv.input[d])
        return;
      inW.push_back(conv.flip ? conv.filter[d] - 1 - tap : tap);
      inY.push_back(out);
    }
    float &x = tensors["x"].at(inX), &w = tensors["w"].at(inW),
          &y = tensors["y"].at(inY);
    if (conv.direction == ConvDirection::Forward)
      y += x * w;
    else if (conv.direction == ConvDirection::BackwardData)
      x += y * w;
    else
      w += y * x;
  });
}

template <typename Element>
void checkPeer(Gpu &gpu, const Problem &problem) {
  static auto *vendor = new Vendor(gpu);
  std::minstd_rand random(1);
  Tensors tensors;
  std::vector<PlanBuffer> buffers;
  std::vector<DeviceBuffer> memory;
  std::vector<DeviceAddress> addresses;
  std::vector<Element> stored;
  for (const Operand &operand : operandsOf(problem)) {
    std::vector<float> values(operand.span());
    for (float &value : values)
      value = static_cast<float>(random() % 3) - 1;
    tensors[operand.name] = {operand, values};
    stored.assign(values.begin(), values.end());
    memory.push_back(toDevice(gpu, stored));
    addresses.push_back(memory.back().address());
    buffers.push_back({.name = operand.name, .bytes = memory.back().bytes()});
  }

  BufferSets sets(gpu, buffers, addresses);
  Peer peer = vendor->prepare(problem, sets);
  gpu.upload(addresses.back(), std::as_bytes(std::span(stored)));
  peer.work(addresses);
  stored = fromDevice<Element>(gpu, addresses.back(), stored.size());

  std::visit([&](const auto &operation) { compute(operation, tensors); },
             problem.operation);
  const std::vector<float> &expected = tensors[buffers.back().name].values;
  for (size_t i = 0; i < expected.size(); ++i)
    // FFT and Winograd engines round.
    ASSERT_NEAR(static_cast<float>(stored[i]), expected[i], 0.25)
        << "element " << i << " from " << peer.algorithm;
}

void checkPeers(Gpu &gpu, std::initializer_list<std::string> lines) {
  for (const std::string &line : lines)
    for (const Request &request : readCommand(splitWords(line))) {
      const Problem &problem = request.problem;
      SCOPED_TRACE(toString(problem));
      if (problem.type == ElementType::F16)
        EXPECT_NO_THROW(checkPeer<_Float16>(gpu, problem));
      else if (problem.type == ElementType::F64)
        EXPECT_NO_THROW(checkPeer<double>(gpu, problem));
      else
        EXPECT_NO_THROW(checkPeer<float>(gpu, problem));
    }
}

using Peers = CudaTest;

TEST_F(Peers, CublasLtComputesTheSameGemm) {
  checkPeers(*gpu,
             {"gemm --m 40 --n 24 --k 56", "gemm --m 33 --n 17 --k 9 --trans-a",
              "gemm --m 16 --n 48 --k 32 --batch 3 --trans-b --type tf32",
              "gemm --m 9 --n 5 --k 7 --lda 11 --ldb 6 --ldc 8 --ldd 9 "
              "--alpha 2 --beta -3 --type f32",
              "gemm --m 9 --n 5 --k 7 --alpha 0.5 --beta 1 --type f64"});
}

TEST_F(Peers, CudnnComputesTheSameConvolution) {
  std::string conv =
      "conv --n 2 --c 16 --k 32 --dir fwd,bwd-data,bwd-weight --input ";
  checkPeers(*gpu, {conv + "9x8 --filter 3x2 --stride 2x1 --pad 1",
                    conv + "8x8 --filter 3x3 --stride 2 --pad 0 --pad-end 1",
                    conv + "7x6 --filter 3x3 --groups 2 --flip",
                    conv + "12 --filter 3 --dilation 2 --type f32",
                    conv + "4x5x3 --filter 2x3x1 --layout nchw"});
}

TEST_F(Peers, RefuseAnEmptyProblem) {
  Problem problem =
      readCommand(splitWords("gemm --m 4 --n 4 --k 0"))[0].problem;
  BufferSets sets(*gpu, {}, {});
  expectError([&] { Vendor(*gpu).prepare(problem, sets); }, ErrorKind::NoDevice,
              "a is empty");
}

} // namespace
} // namespace gemcut

// A peer's time means something only if it computes the same problem.

#include "gemcut/Vendor/Vendor.h"
#include "CudaTest.h"
#include "TestSupport.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Problems/Reading.h"
#include "gemcut/Verify/Verifier.h"

namespace gemcut {
namespace {

void checkPeer(Gpu &gpu, Vendor &vendor, Verifier &verifier,
               const Problem &problem) {
  using enum PlanBuffer::Role;
  std::vector<PlanBuffer> buffers;
  for (const Operand &operand : operandsOf(problem))
    buffers.push_back(
        {operand.name, operand.isOutput ? Output : Input, operand.type,
         static_cast<uint64_t>(operand.span() * bytesOf(operand.type))});

  // A peer may sum with atomics, so its bits need not repeat.
  Trial trial(verifier, problem, buffers, {.repeat = false});
  Peer peer;
  Verdict verdict = trial.check([&](auto addresses) {
    BufferSets sets(gpu, buffers, addresses);
    peer = vendor.prepare(problem, sets);
    // The trial's operands are only 16-byte aligned, so all sets are copies,
    // and its output still holds the poison.
    uint64_t bytes = buffers.back().bytes;
    gpu.copy(sets[0].back(), addresses.back(), bytes);
    peer.work(sets[0]);
    gpu.copy(addresses.back(), sets[0].back(), bytes);
  });
  EXPECT_EQ(verdict.failure, "") << peer.algorithm;
}

void checkPeers(Gpu &gpu, std::initializer_list<std::string> lines) {
  Vendor vendor(gpu);
  Verifier verifier(gpu);
  for (const std::string &line : lines)
    for (const Request &request : readCommand(splitWords(line))) {
      SCOPED_TRACE(toString(request));
      EXPECT_NO_THROW(checkPeer(gpu, vendor, verifier, request.problem));
    }
}

using Peers = CudaTest;

TEST_F(Peers, CublasLtComputesTheSameGemm) {
  checkPeers(*gpu,
             {"gemm --m 40 --n 24 --k 56", "gemm --m 33 --n 17 --k 9 --trans-a",
              "gemm --m 16 --n 48 --k 32 --batch 3 --trans-b --type tf32",
              "gemm --m 9 --n 5 --k 7 --lda 11 --ldb 6 --ldc 8 --ldd 9 "
              "--alpha 2 --beta -3 --type f32",
              "gemm --m 32 --n 16 --k 64 --type bf16 --out-type f32",
              "gemm --m 32 --n 16 --k 64 --trans-b --type i8 --alpha 2",
              "gemm --m 9 --n 5 --k 7 --alpha 0.5 --beta 1 --type f64"});
}

TEST_F(Peers, CudnnComputesTheSameConvolution) {
  std::string forward = "conv --n 2 --c 16 --k 32 --input ";
  // In 16 bits a peer may round its partial sums, past Gemcut's own bound.
  std::string each = "conv --n 2 --c 16 --k 32 --type tf32 --dir "
                     "fwd,bwd-data,bwd-weight --input ";
  checkPeers(
      *gpu,
      {each + "9x8 --filter 3x2 --stride 2x1 --pad 1",
       each + "7x6 --filter 3x3 --groups 2 --flip",
       each + "7x6 --filter 3x3 --groups 16",
       each + "12 --filter 3 --dilation 2",
       each + "4x5x3 --filter 2x3x1 --layout nchw",
       forward + "8x8 --filter 3x3 --stride 2 --pad 0 --pad-end 1",
       forward + "8x8 --filter 3x3 --stride 2 --pad 1 --pad-end 0 --type bf16",
       forward + "8x8 --filter 3x3 --stride 2 --type f32"});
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

#include "gemcut/Driver/Records.h"
#include "Samples.h"
#include "gemcut/Support/Error.h"

#include <gmock/gmock.h>

using namespace gemcut;
using testing::HasSubstr;

namespace {

std::vector<Result> varied() {
  std::vector<Result> results = {
      timed(conv + " --bias --schedule tile=16x16x16", 3, 10, 20),
      timed(gemm, 0, 1, 0), timed(gemm, 1, 1, 0)};
  results[0].subject.request.model = "net";
  results[0].subject.request.problem.name = "=\"é\",b";
  results[0].subject.rank = 2;
  results[0].subject.seed = INT64_MAX;
  results[0].schedules = {"mma=a,split=2", "mma=none"};
  results[0].secondVendor.description = "no engine";
  results[0].checked = 5;
  results[0].sampled = true;
  results[1].time.reset();
  results[1].estimatedUs = 2.5;
  results[1].matrixInstructions = 9;
  results[2] = {{{.refusal = "why", .refusedText = "1,x,3"}, "gfx942"},
                "sim",
                Result::Status::Refused,
                "why"};
  return results;
}

std::string asJson(const std::vector<Result> &results) {
  std::string text;
  for (const Result &result : results)
    text += toJson(result);
  return text;
}

TEST(Records, BothFormsReadBack) {
  std::string json = asJson(varied()), csv = csvHeader();
  for (const Result &result : varied())
    csv += toCsv(result);
  EXPECT_EQ(asJson(readResults(json, "f")), json);
  EXPECT_EQ(asJson(readResults(csv, "f")), json);
  EXPECT_EQ(asJson(readResults(csv + csv, "f")), json + json);
}

TEST(Records, TakeASpreadsheetsSeparatorAndHeadings) {
  for (char separator : {';', '\t'}) {
    std::string csv = csvHeader() + toCsv(varied()[1]);
    std::ranges::replace(csv, ',', separator);
    csv.replace(csv.find("estimated_us"), 12, "Estimated US");
    EXPECT_EQ(asJson(readResults(csv, "f")), toJson(varied()[1]));
  }
}

TEST(Records, ANameIsNoFormula) {
  EXPECT_THAT(toCsv(varied()[0]), HasSubstr(R"(1,net,"'=""é"",b",)"));
}

TEST(Records, ARefusalNamesTheLineAndTheCause) {
  std::string good = toJson(varied()[1]);
  std::string known = R"("status":"pass","target":"x","device":"sim"})";
  for (const auto &[text, cause] : std::map<std::string, std::string>{
           {"", "f has no results"},
           {"m,n,k\n1,2,3", "f:2: there is no version"},
           {csvHeader() + "1,2", "f:2: the row has 2 cells"},
           {good + "\n{\"version\":", "f:3: not JSON"},
           {good + std::string(100000, '['), "f:2: the line nests deeper"},
           {R"({"version":1,"status":"pass","target":"x","device":""})",
            "there is no device"},
           {R"({"version":2,)" + known, "version '2'"},
           {R"({"version":1,"time_us":-1,)" + known, "time_us is '-1'"},
           {R"({"version":1,"kernels":1e10,)" + known, "kernels is"}})
    EXPECT_THAT([&] { readResults(text, "f"); },
                testing::ThrowsMessage<Error>(HasSubstr(cause)));
}

} // namespace

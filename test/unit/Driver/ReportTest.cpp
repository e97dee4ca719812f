#include "gemcut/Driver/Report.h"
#include "Samples.h"

#include <gmock/gmock.h>

using namespace gemcut;
using testing::HasSubstr;
using testing::Not;

namespace {

/// The page from `heading` on, with a space for each run of tags.
std::string textFrom(const std::string &heading,
                     const std::vector<Result> &results) {
  std::string page = toHtml(results, ""), text;
  bool isInTag = false;
  for (char letter : page.substr(page.find("<h2>" + heading))) {
    isInTag |= letter == '<';
    if (!isInTag && letter != '\n')
      text += letter;
    else if (!text.ends_with(' '))
      text += ' ';
    isInTag &= letter != '>';
  }
  return text;
}

Result named(const char *name, Result result) {
  result.subject.request.problem.name = name;
  return result;
}

TEST(Report, UsersTextStaysText) {
  std::string attack = "\"><img src=x onerror='y'>&";
  Result result = named(attack.c_str(), timed(gemm, 1, 10, 20));
  result.subject.request.model = result.subject.request.schedule = attack;
  result.message = result.device = attack;
  std::string page = toHtml({&result, 1}, attack);
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, Not(HasSubstr("'y'")));
  EXPECT_THAT(page, HasSubstr("&quot;&gt;&lt;img src=x onerror=&apos;y"));
}

TEST(Report, TheWorstRowsComeFirst) {
  std::vector<Result> results = {named("far", timed(gemm, 1, 99, 0)),
                                 named("near", timed(gemm, 1, 9, 0)),
                                 named("wins", timed(gemm, 1, 10, 20)),
                                 named("loses", timed(gemm, 1, 10, 5)),
                                 named("odd", timed(gemm, 1, 10, 0)),
                                 named("wrong", timed(gemm, 1, 10, 0))};
  results[4].status = Result::Status::Refused;
  results[5].status = Result::Status::Fail;
  EXPECT_THAT(textFrom("Cases", results),
              testing::ContainsRegex("wrong.*odd.*loses.*wins.*far.*near"));
  EXPECT_THAT(textFrom("Speed-up", results),
              HasSubstr("loses gemm 0.50x wins gemm 2.00x Cases"));
}

TEST(Report, TotalsEachModel) {
  std::vector<Result> results = {timed(gemm, 3, 10, 80), timed(gemm, 1, 20, 10),
                                 timed(gemm, 1, 1, 1), timed(gemm, 2, 4, 0)};
  for (Result &result : results)
    result.subject.request.model = &result == &results[3] ? "two" : "one";
  results[2].status = Result::Status::Fail;
  EXPECT_THAT(textFrom("Totals", results),
              HasSubstr("one sm_90 cuda 2 1 50.0 16.0 2 250.0 5.00x 2.00x "
                        "two sm_90 cuda 1 8.0 50.0 Roofline"));
}

TEST(Report, TheRoofIsThatOfTheInstructionInUse) {
  // 2^37 FLOP at half of AMD's published 1307.4 TFLOP/s for the MI300X.
  Result result = timed("gemm --m 4096 --n 4096 --k 4096", 1, 210.25, 0);
  result.subject.target = "gfx942";
  result.schedules = {"mma=mfma_16x16x16_f16"};
  std::string text = textFrom("Roofline", {result});
  EXPECT_THAT(text, HasSubstr(" 1307 TFLOP/s "));
  EXPECT_THAT(text, HasSubstr(" 653.7 50.0% "));
}

TEST(Report, EmptyWorkDrawsNothingUndefined) {
  std::vector<Result> results = {timed("gemm --m 0 --n 1 --k 1", 1, 0, 0),
                                 timed(gemm, 0, 0, 1)};
  std::string text = textFrom("Totals", results);
  EXPECT_THAT(text, HasSubstr("No case has a time."));
  EXPECT_THAT(text, Not(testing::ContainsRegex(" -?(nan|inf)")));
}

} // namespace

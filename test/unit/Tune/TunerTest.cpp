// The search, on a device whose times and faults each test sets.

#include "gemcut/Tune/Tuner.h"
#include "ScratchTable.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Support/Text.h"

#include <atomic>
#include <future>

using namespace gemcut;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

namespace {

using Schedules = std::set<std::string>;

/// The ranking is s0, s1, ..., and the default is s0. All take 100 us, but for
/// those in `times`.
struct FakeTestbed : Testbed {
  struct FakeArena : Arena {
    explicit FakeArena(FakeTestbed &bed) : bed(bed) {}

    void admit(const Candidate &candidate) override {
      bed.admitted.push_back(candidate.schedule);
      EXPECT_THAT(candidate.machineCode, ElementsAre("assembled"));
      bed.lost |= bed.fatal.contains(candidate.schedule);
      if (bed.lost || bed.faulty.contains(candidate.schedule))
        throw Error(ErrorKind::Fault, "it faulted");
    }
    std::vector<double> time(std::span<const Candidate *const> candidates,
                             Pace pace) override {
      EXPECT_FALSE(bed.lost);
      std::vector<double> times;
      for (const Candidate *candidate : candidates) {
        const std::string &name = candidate->schedule;
        bool isLucky = pace == Pace::Quick && bed.lucky.contains(name);
        times.push_back(isLucky                    ? 1
                        : bed.times.contains(name) ? bed.times[name]
                                                   : 100);
        bed.carefulTimings += pace == Pace::Careful;
      }
      return times;
    }
    std::string verify(const Candidate &candidate) override {
      bed.verified.push_back(candidate.schedule);
      return bed.wrong.contains(candidate.schedule) ? "it is wrong" : "";
    }

    FakeTestbed &bed;
  };

  std::string name() const override { return "Fake"; }
  void assemble(Candidate &candidate) override {
    candidate.machineCode = {"assembled"};
  }
  std::unique_ptr<Arena> open(const Request &request,
                              std::span<const Candidate *const>) override {
    opened.push_back(request.problem.name);
    onOpen(request.problem);
    return std::make_unique<FakeArena>(*this);
  }
  bool isLost() override { return lost; }

  std::map<std::string, double> times;
  Schedules wrong, faulty, fatal;
  /// They look fastest in the quick pass.
  Schedules lucky;
  std::function<void(const Problem &)> onOpen = [](const Problem &) {};

  bool lost = false;
  int carefulTimings = 0;
  std::vector<std::string> opened, admitted, verified;
};

Plan fakePlan(const Request &, const CompileOptions &options) {
  return {
      .launches = {
          {.schedule = options.schedule.empty() ? "s0" : options.schedule}}};
}

struct Tuner : ScratchTable {
  /// Each letter is a problem.
  bool run(std::string_view letters) {
    std::vector<TuningTask> tasks;
    for (char letter : letters) {
      Problem problem = readCommand(splitWords(
          concat("gemm --n 1 --k 1 --m ", int{letter})))[0]
                            .problem;
      problem.name = letter;
      // A capital is another problem with the same dispatch.
      Dispatch dispatch = {"", toLower(problem.name), "", true, true};
      tasks.push_back({{problem}, {"sm_90"}, {dispatch}});
    }
    return run(tasks);
  }
  bool run(const std::vector<TuningTask> &tasks) {
    bed.lost = false;
    bed.opened = bed.admitted = bed.verified = {};
    outcomes.clear();
    return tune(tasks, bed, options);
  }
  std::vector<Tuning> stored() const {
    std::vector<Tuning> tunings;
    for (const auto &[key, tuning] : readTuningTable(path).entries)
      tunings.push_back(tuning);
    return tunings;
  }

  FakeTestbed bed;
  std::vector<TuningOutcome> outcomes;
  std::string complaints;
  TunerOptions options = {
      .tablePath = path,
      .candidates = 20,
      .threads = 3,
      .rank =
          [](const TuningTask &) {
            std::vector<std::string> schedules(40);
            for (size_t i = 0; i < schedules.size(); ++i)
              schedules[i] = concat("s", i);
            return schedules;
          },
      .compile = fakePlan,
      .report =
          [this](size_t task, const TuningOutcome &outcome) {
            EXPECT_EQ(task, outcomes.size());
            outcomes.push_back(outcome);
          },
      .complain =
          [this](const TuningTask &task, const std::string &schedule,
                 const std::string &failure) {
            complaints +=
                concat(task.request.problem.name, " ", schedule, ": ", failure);
          }};
};

TEST_F(Tuner, VerifiesOnlyTheWinner) {
  bed.times = {{"s7", 50}, {"s3", 60}, {"s20", 1}};
  bed.lucky = {"s11"};
  EXPECT_TRUE(run("a"));
  EXPECT_THAT(stored(), ElementsAre(Tuning{"s7", 50, 100, 20, "Fake"}));
  EXPECT_EQ(outcomes.at(0).tuning, stored()[0]);
  EXPECT_THAT(bed.opened, ElementsAre("a"));
  // s0 is the default over again.
  EXPECT_EQ(bed.admitted.size(), 20U);
  EXPECT_EQ(bed.carefulTimings, 4);
  EXPECT_THAT(bed.verified, ElementsAre("s7"));
}

TEST_F(Tuner, LooksPastFinalistsThatWereOnlyLucky) {
  bed.times = {{"s7", 80}};
  bed.lucky = {"s2", "s3", "s4", "s5"};
  run("a");
  EXPECT_THAT(stored(), ElementsAre(Tuning{"s7", 80, 100, 20, "Fake"}));
  EXPECT_THAT(bed.verified, ElementsAre("s7"));
}

TEST_F(Tuner, KeepsTheDefaultAgainstAGainWithinTheNoise) {
  bed.times = {{"s7", 99.5}};
  run("a");
  EXPECT_THAT(stored(), ElementsAre(Tuning{"default", 100, 100, 20, "Fake"}));
  EXPECT_THAT(bed.verified, ElementsAre("default"));
}

TEST_F(Tuner, WrongAndFaultyCandidatesNeverWin) {
  bed.times = {{"s1", 1}, {"s2", 2}, {"s3", 3},
               {"s4", 4}, {"s5", 5}, {"s6", 6}};
  bed.wrong = {"s1", "s2", "s3", "s5"};
  bed.faulty = {"s4"};
  EXPECT_TRUE(run("a"));
  EXPECT_THAT(stored(),
              ElementsAre(Tuning{
                  "s6", 6, 100, 20, "Fake", {"s1", "s2", "s3", "s4", "s5"}}));
  EXPECT_EQ(outcomes.at(0).failures.at("s1"), "it is wrong");
  EXPECT_EQ(outcomes.at(0).failures.at("s4"), "it faulted");
}

TEST_F(Tuner, HasNoWinnerWhereAllAreWrong) {
  options.candidates = 2;
  bed.wrong = {"default", "s1"};
  run("a");
  EXPECT_FALSE(stored().at(0).hasWinner());
  EXPECT_THAT(outcomes.at(0).failures, ElementsAre(Key("default"), Key("s1")));
}

TEST_F(Tuner, SkipsRefusedSchedulesAndReportsRefusedProblems) {
  bed.times = {{"s1", 1}, {"s2", 2}, {"s3", 3}};
  options.compile = [](const Request &request, const CompileOptions &wishes) {
    if (request.problem.name == "a" || wishes.schedule == "s1")
      throwBadInput("too large");
    if (wishes.schedule == "s2")
      throw Error(ErrorKind::Fault, "the compiler broke");
    return fakePlan(request, wishes);
  };
  bed.onOpen = [](const Problem &problem) {
    if (problem.name == "c")
      throwBadInput("out of memory");
  };
  run("abc");
  EXPECT_EQ(outcomes.at(0).refusal, "too large");
  EXPECT_THAT(outcomes.at(1).failures, ElementsAre(Key("s2")));
  EXPECT_EQ(outcomes.at(2).refusal, "out of memory");
  EXPECT_THAT(stored(), ElementsAre(Tuning{"s3", 3, 100, 20, "Fake"}));
}

TEST_F(Tuner, TunesARepeatedDispatchOnce) {
  run("abaA");
  EXPECT_THAT(bed.opened, ElementsAre("a", "b"));
  EXPECT_TRUE(outcomes.at(2).tuning.hasWinner());
  EXPECT_TRUE(outcomes.at(3).tuning.hasWinner());
  run("B");
  EXPECT_THAT(bed.opened, IsEmpty());
  EXPECT_EQ(stored().size(), 2U);
}

TEST_F(Tuner, GivesACandidateToAllOfAFunctionsEqualDispatches) {
  Dispatch up = {"up", "a", "", true, true},
           down = {"down", "b", "", true, true}, fill = {"fill", "c"};
  std::set<std::string> compiled;
  options.threads = 1;
  options.candidates = 2;
  options.compile = [&](const Request &request, const CompileOptions &wishes) {
    compiled.insert(wishes.schedule);
    return fakePlan(request, wishes);
  };
  run(tasksFor({.function = std::make_shared<MlirFunction>()}, {"sm_90"},
               {up, down, fill, up}));
  EXPECT_THAT(compiled,
              ElementsAre("", "0:s0;3:s0", "0:s1;3:s1", "1:s0", "1:s1"));
  EXPECT_THAT(readTuningTable(path).entries,
              ElementsAre(Key(TuningKey{"sm_90", "down", "b"}),
                          Key(TuningKey{"sm_90", "up", "a"})));
}

TEST_F(Tuner, ResumesAndGoesDeeper) {
  bed.times = {{"s7", 50}, {"s21", 70}, {"s39", 10}};
  run("a");
  run("ba");
  EXPECT_THAT(bed.opened, ElementsAre("b"));
  EXPECT_EQ(outcomes.at(1).tuning.schedule, "s7");
  EXPECT_EQ(outcomes.at(1).newlyTried, 0);

  options.candidates = 22;
  run("a");
  EXPECT_THAT(bed.admitted, ElementsAre("s20", "s21", "default", "s7"));
  EXPECT_EQ(stored()[0], (Tuning{"s7", 50, 100, 22, "Fake"}));
  options.candidates = 1000;
  run("a");
  EXPECT_EQ(stored()[0], (Tuning{"s39", 10, 100, 40, "Fake"}));
}

TEST_F(Tuner, ABudgetGoesToAllProblemsBeforeItGoesDeep) {
  std::atomic<int> visitsLeft = 4;
  bed.onOpen = [&](const Problem &) { --visitsLeft; };
  bed.times = {{"s7", 50}};
  options.isOverBudget = [&] { return visitsLeft <= 0; };
  options.candidates = 1000;
  run("abc");
  EXPECT_THAT(bed.opened, ElementsAre("a", "b", "c", "a"));
  EXPECT_THAT(bed.verified, ElementsAre("s7", "s7", "s7"));
  EXPECT_EQ(outcomes.at(0).tuning.tried, 32);
  EXPECT_EQ(outcomes.at(2).tuning.tried, 16);
  EXPECT_FALSE(outcomes.at(0).isComplete);

  visitsLeft = 2;
  run("abcd");
  EXPECT_THAT(bed.opened, ElementsAre("d", "b"));
  run("e");
  EXPECT_THAT(bed.opened, IsEmpty());
  EXPECT_FALSE(outcomes.at(0).tuning.hasWinner());
}

TEST_F(Tuner, CountsOnlyWhatWasCompiledWithinTheBudget) {
  std::atomic<bool> isOver = false;
  options.threads = 1;
  options.isOverBudget = [&] { return isOver.load(); };
  options.compile = [&](const Request &request, const CompileOptions &wishes) {
    isOver = isOver || wishes.schedule == "s5";
    return fakePlan(request, wishes);
  };
  run("a");
  EXPECT_EQ(stored().at(0).tried, 6);
  EXPECT_EQ(bed.admitted.size(), 6U);
}

TEST_F(Tuner, CompilesTheNextProblemWhileTheDeviceIsBusy) {
  std::promise<void> compiled;
  options.compile = [&](const Request &request, const CompileOptions &wishes) {
    if (request.problem.name == "b" && wishes.schedule == "s19")
      compiled.set_value();
    return fakePlan(request, wishes);
  };
  bed.onOpen = [&](const Problem &problem) {
    if (problem.name == "a")
      EXPECT_EQ(compiled.get_future().wait_for(std::chrono::minutes(1)),
                std::future_status::ready);
    else
      EXPECT_EQ(stored().size(), 1U);
  };
  run("ab");
}

TEST_F(Tuner, ANewProcessGoesOnWithoutWhatCostTheDevice) {
  bed.times = {{"s2", 50}, {"s5", 1}};
  bed.fatal = {"s5"};
  EXPECT_FALSE(run("ab"));
  EXPECT_THAT(outcomes, IsEmpty());
  EXPECT_EQ(complaints, "a s5: it faulted");
  EXPECT_TRUE(run("a"));
  EXPECT_THAT(stored(), ElementsAre(Tuning{"s2", 50, 100, 20, "Fake", {"s5"}}));
}

} // namespace

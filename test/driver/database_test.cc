#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "driver/answers.h"
#include "driver/entry_key.h"
#include "front/builders.h"
#include "schedule/table.h"
#include "steps/steps_of.h"
#include "store/transaction.h"
#include "support/scratch_folder.h"

namespace kirsch::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Source = Answer::Source;

Schedule toy_matmul(i64 m, i64 k = 4, i64 n = 8) {
  return unscheduled(matmul_graph(MatmulSizes{m, k, n}), toy_target(), 1);
}

Schedule by_hand(const Schedule& start, std::string_view chain = "tile(2, 2).complete()") {
  return apply_steps(start, parse_chain(chain));
}

template <class Work>
pid_t in_child(Work work) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    _exit(work() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

class Database : public testing::Test {
 protected:
  Store store_named(const std::string& name) {
    return {folder.path(name), [this](const std::string& warning) { warnings.push_back(warning); }};
  }
  Source source_for(const Schedule& start, const SearchOptions& options = {}) {
    return search_with_store(store, start, options).source;
  }
  void run_sql(const std::string& statements) {
    sql::Connection(store.path, sql::Connection::Missing::Create).run(statements);
  }

  ScratchFolder folder;
  std::vector<std::string> warnings;
  Store store = store_named("s.db");
};

TEST_F(Database, ASecondRunDoesNoSearch) {
  const Answer first = search_with_store(store, toy_matmul(8));
  const Answer second = search_with_store(store, toy_matmul(8));
  EXPECT_EQ(first.source, Source::Search);
  EXPECT_EQ(second.source, Source::Stored);
  EXPECT_EQ(print_table(second.schedule), print_table(first.schedule));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(folder.names(), ElementsAre("s.db"));
}

TEST_F(Database, EveryPartOfTheKeyCounts) {
  const Graph graph = matmul_graph(MatmulSizes{8, 4, 8});
  Target small = toy_target();
  small.levels[0].capacity = 32;
  Graph renamed = graph;
  renamed.tensors[0].name = "'); DROP TABLE entries; --";
  const std::vector<Schedule> starts = {
      toy_matmul(8),
      toy_matmul(7),
      by_hand(toy_matmul(8), "move_left(0)"),
      unscheduled(graph, small, 1),
      unscheduled(matmul_graph(MatmulSizes{8, 4, 8}, DType::F64), toy_target(), 1),
      unscheduled(graph, typical_target(Isa::Avx2), 1),
      unscheduled(graph, typical_target(Isa::Avx2), 2),
      unscheduled(graph, typical_target(Isa::Avx512), 1)};
  for (const Schedule& start : starts) EXPECT_EQ(source_for(start), Source::Search);
  EXPECT_EQ(source_for(unscheduled(renamed, toy_target(), 1)), Source::Search);
  EXPECT_EQ(source_for(starts[0], {.tile_sizes = SearchOptions::TileSizes::All}), Source::Search);
  for (const Schedule& start : starts) EXPECT_EQ(source_for(start), Source::Stored);
}

TEST_F(Database, SubSpecsServeRelatedProblemsAndKeepThemOptimal) {
  source_for(toy_matmul(16, 16, 16));
  const Entry entry = all_entries(store).at(0);
  EXPECT_FALSE(entry.decisions.empty());
  const Schedule related = toy_matmul(32, 16, 16);
  EXPECT_THAT(related_entries(store, key_of(related, {}), entry.operation, 1000), ElementsAre(entry));
  EXPECT_EQ(print_table(search_with_store(store, related).schedule), print_table(search(related)));
}

TEST_F(Database, AnEntryIsCheckedBeforeUse) {
  source_for(toy_matmul(8));
  const Entry good = all_entries(store).at(0);
  for (const char* chain : {"not a chain", "move(\"nobody\", 0)", "tile(2, 2)", "complete()"}) {
    Entry bad = good;
    bad.chain = chain;
    put_entry(store, bad);
    EXPECT_EQ(source_for(toy_matmul(8)), Source::Search) << chain;
    EXPECT_THAT(all_entries(store), ElementsAre(good));
  }
  run_sql("UPDATE entries SET decisions = x'00'");
  EXPECT_THAT(all_entries(store), IsEmpty());
}

TEST_F(Database, TunedAnswersOutrankSearchedOnes) {
  const Schedule start = toy_matmul(8);
  EXPECT_FALSE(find_tuned(store, start));
  EXPECT_THAT(folder.names(), IsEmpty());
  source_for(start);
  EXPECT_FALSE(find_tuned(store, start));
  ASSERT_TRUE(store_tuned(store, start, by_hand(start), 1e-6));
  EXPECT_EQ(source_for(start), Source::Tuned);
  EXPECT_EQ(print_table(find_tuned(store, start).value()), print_table(by_hand(start)));
  EXPECT_FALSE(find_tuned(store, toy_matmul(9)));

  Graph unaligned = *start.graph;
  unaligned.tensors[0].alignment_bytes = 4;
  EXPECT_TRUE(find_tuned(store, unscheduled(unaligned, toy_target(), 1)));
}

TEST_F(Database, TunedAnswersOutliveACalibration) {
  const auto start_on = [](const Target& target) {
    return unscheduled(matmul_graph(MatmulSizes{8, 4, 8}), target, 1);
  };
  Target target = typical_target(Isa::Avx2);
  ASSERT_TRUE(store_tuned(store, start_on(target), by_hand(start_on(target)), 1e-6));
  target.fit = Fit::Zen3;
  target.core.fork_cycles *= 2;
  EXPECT_EQ(source_for(start_on(target)), Source::Tuned);
  target.levels[l2_level].capacity *= 2;
  EXPECT_FALSE(find_tuned(store, start_on(target)));
  EXPECT_FALSE(find_tuned(store, start_on(typical_target(Isa::Avx512))));
}

TEST_F(Database, MergeKeepsTheFasterTunedAnswer) {
  const Schedule start = toy_matmul(8);
  const Schedule fast = by_hand(start, "tile(4, 4).complete()");
  store_tuned(store_named("fast.db"), start, fast, 1e-6);
  store_tuned(store_named("slow.db"), start, by_hand(start), 2e-6);
  search_with_store(store_named("searched.db"), start);
  EXPECT_EQ(merge_entries(store, {folder.path("slow.db"), folder.path("fast.db")}), 2);
  EXPECT_EQ(merge_entries(store, {folder.path("slow.db"), folder.path("searched.db"), store.path}), 1);
  EXPECT_EQ(print_table(search_with_store(store, start).schedule), print_table(fast));

  EXPECT_EQ(clear_entries(store), 2);
  const std::vector<std::string> sources = {folder.path("fast.db"), folder.write("notes.txt", "my notes")};
  EXPECT_THAT([&] { merge_entries(store, sources); },
              testing::ThrowsMessage<Error>(HasSubstr("notes.txt': it is not a schedule database")));
  EXPECT_THAT(all_entries(store), IsEmpty());
}

TEST_F(Database, ADamagedFileIsSetAside) {
  source_for(toy_matmul(8));
  const std::string sound = folder.read("s.db");
  const std::vector<std::string> damages = {sound.substr(0, 5000), sound.substr(0, 90),
                                            sound.substr(0, 100) + std::string(sound.size() - 100, 'x')};
  for (const std::string& damaged : damages) {
    folder.write("s.db", damaged);
    EXPECT_EQ(source_for(toy_matmul(8)), Source::Search);
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr("is set aside as")));
    EXPECT_EQ(source_for(toy_matmul(8)), Source::Stored);
  }
  EXPECT_EQ(folder.read("s.db.damaged"), damages[0]);
  EXPECT_EQ(folder.read("s.db.damaged3"), damages[2]);
}

TEST_F(Database, AFileThatIsNotOursIsNeverChanged) {
  run_sql("PRAGMA journal_mode = WAL; CREATE TABLE entries (x)");
  const std::string other_database = folder.read("s.db");
  std::filesystem::remove(store.path);
  source_for(toy_matmul(8));
  run_sql("PRAGMA user_version = 2");
  const std::string later_version = folder.read("s.db");
  for (const std::string& contents :
       {other_database, later_version, std::string("x"), std::string(9000, 'x')}) {
    folder.write("s.db", contents);
    EXPECT_EQ(source_for(toy_matmul(8)), Source::Search);
    const char* cause = contents == later_version ? "its version is 2" : "not a schedule database";
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr(cause)));
    EXPECT_THAT([&] { clear_entries(store); }, testing::ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_EQ(folder.read("s.db"), contents);
    EXPECT_THAT(folder.names(), ElementsAre("s.db"));
  }
}

TEST_F(Database, APlaceThatCannotBeWrittenIsNoError) {
  folder.write("home", "");
  store = store_named("home/.cache/s.db");
  store.is_default = true;
  EXPECT_EQ(source_for(toy_matmul(8)), Source::Search);
  EXPECT_THAT(warnings, IsEmpty());
  store.is_default = false;
  EXPECT_EQ(source_for(toy_matmul(8)), Source::Search);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot store schedules in")));
}

TEST_F(Database, ManyProcessesFillItAndOneIsKilledWhileWriting) {
  constexpr int processes = 64;
  std::vector<pid_t> children;
  for (int n = 1; n <= processes; ++n) {
    children.push_back(
        in_child([&] { return source_for(toy_matmul(n, 1, 1)) == Source::Search && warnings.empty(); }));
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  const std::vector<Entry> entries = all_entries(store);
  ASSERT_EQ(entries.size(), processes);

  // With so small a cache, the changes reach the file before the kill.
  const std::string before = folder.read("s.db");
  const pid_t victim = in_child([&] {
    transact(store, Intent::Write, [](sql::Connection& connection) {
      connection.run("PRAGMA cache_size = 1; UPDATE entries SET decisions = zeroblob(20000)");
      raise(SIGKILL);
    });
    return false;
  });
  ASSERT_TRUE(WIFSIGNALED(status_of(victim)));
  ASSERT_NE(folder.read("s.db"), before);
  EXPECT_EQ(all_entries(store), entries);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Database, OpensVersion1) {
  folder.write("s.db", contents_of(KIRSCH_SOURCE_DIR "/test/released/samples/schedules_v1.db"));
  const std::vector<Entry> entries = all_entries(store);
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].description, "left f32[8,4], right f32[4,8] -> output f32[8,8]");
  EXPECT_EQ(summarize(by_hand(toy_matmul(8), entries[0].chain)).cost, 3200);
  // Its tuned answer is still found, whatever has become of the cost model since.
  const Schedule start = unscheduled(matmul_graph(MatmulSizes{24, 8, 48}), typical_target(Isa::Avx2), 1);
  EXPECT_EQ(print_chain(steps_of(find_tuned(store, start).value())), entries[1].chain);
}

}  // namespace
}  // namespace kirsch::core

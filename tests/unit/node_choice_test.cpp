#include "common/model/node_choice.hpp"

#include "common/model/multi_prog.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {

TEST_CASE("a constraint is read from left to right, as Slurm reads it") {
  for (const char* met : {"", "a", "a&b", "a,b", "c|b", "[c|a]", "(c&d)|(a&b)", "a&!c", "c*2", "[a*1&c*2]"})
    CHECK(constraint_admits(met, "a,b", 3));
  for (const char* unmet : {"c", "ab", "a&c", "a|b&c", "b&(c|d)", "!a", "[c|d]&a"})
    CHECK_FALSE(constraint_admits(unmet, "a,b", 3));
  CHECK_FALSE(constraint_admits("a", "", 3));
  for (const char* damaged : {")", "((a", "&", "!", "*"}) CHECK_NOTHROW(constraint_admits(damaged, "a", 3));
}

TEST_CASE("a constraint that counts all of a job's nodes holds for each") {
  CHECK(constraint_admits("a*2", "a,b", 2));
  CHECK_FALSE(constraint_admits("c*2", "a,b", 2));
  CHECK_FALSE(constraint_admits("(a&c)*2", "a,b", 2));
}

TEST_CASE("the GPUs that are asked for shut out only nodes that could not run the workers") {
  CHECK(gpus_to_request({8}, 2) == 8);
  CHECK(gpus_to_request({4, 8}, 4) == 4);
  CHECK(gpus_to_request({4, 8}, 5) == 8);
  CHECK(gpus_to_request({4, 8}, 9) == 8);
  CHECK(gpus_to_request({0, 8}, 2) == 0);
  CHECK(gpus_to_request({}, 2) == 0);
}

TEST_CASE("the memory that is asked for fits every node and every cap") {
  const std::vector<KnownNode> nodes{{.cpus = 8, .megabytes = 8000}, {.cpus = 16, .megabytes = 12000}};
  const auto asked = [&](const std::vector<MemoryCap>& caps) {
    const MemoryCap memory = memory_to_request(nodes, caps).value_or(MemoryCap{});
    return std::pair(memory.megabytes, memory.per_cpu);
  };
  CHECK(asked({{3000, false}}) == std::pair<std::int64_t, bool>(3000, false));
  CHECK(asked({{9000, false}}) == std::pair<std::int64_t, bool>(8000, false));
  CHECK(asked({{500, true}}) == std::pair<std::int64_t, bool>(500, true));
  CHECK(asked({{5000, true}}) == std::pair<std::int64_t, bool>(750, true));
  CHECK(asked({{500, true}, {4000, false}}) == std::pair<std::int64_t, bool>(250, true));
  CHECK_FALSE(memory_to_request({}, {{500, true}}));
  CHECK(parse_megabytes("2G") == 2048);
  CHECK(parse_megabytes("1500M") == 1500);
  CHECK_FALSE(parse_megabytes(""));
}

TEST_CASE("a --multi-prog file tells the program of each rank") {
  const std::string file =
      "# ranks\n\n 0\t/bin/first x\r\n2,4-5 'my dir'/w-%t-%o \\\n 1 argument\n3 a\\ b\n* rest";
  CHECK(program_of_rank(file, 0) == "/bin/first");
  CHECK(program_of_rank(file, 1) == "rest");
  CHECK(program_of_rank(file, 3) == "a b");
  CHECK(program_of_rank(file, 5) == "my dir/w-5-2");
  CHECK(program_of_rank("0 only\nx-y z\n1", 1).empty());
}

}  // namespace presto::test

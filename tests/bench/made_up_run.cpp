// made-up-run DIR NODES: writes the run folder of a recorded step in which worker 9 fell back.
#include "tests/fixtures/made_up_run.hpp"

#include <cstdlib>

int main(int argc, char** argv) {
  const int nodes = argc == 3 ? std::atoi(argv[2]) : 0;
  if (nodes < 2) return 2;
  std::vector<presto::NodeRecord> records = presto::test::made_up_records(nodes);
  presto::test::put_on_tcp(records[1].workers[1], "tcp");
  presto::test::write_made_up_run(argv[1], records);
}

// made-up-run DIR NODES [QUERIES [SCALE]]: writes the run folder of a recorded step in which worker 9 fell
// back, and was the slowest of most queries. Those take SCALE times their usual time.
#include "tests/fixtures/made_up_run.hpp"

#include <cstdlib>

int main(int argc, char** argv) {
  using namespace presto::test;
  const int nodes = argc >= 3 ? std::stoi(argv[2]) : 0;
  if (nodes < 2) return 2;
  std::vector<presto::NodeRecord> records = made_up_records(nodes);
  put_on_tcp(records[1].workers[1], "tcp");
  write_made_up_run(argv[1], records);
  if (argc > 3)
    write_made_up_queries(
        argv[1], made_up_queries(std::stoi(argv[3]), nodes * 8, argc > 4 ? std::stod(argv[4]) : 1, 9));
}

#include "common/base/host_range.hpp"
#include "common/base/id_set.hpp"
#include "common/base/json.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {

TEST_CASE("an id set reads and writes the kernel's list form") {
  CHECK(IdSet::parse("48-53,0-5,3\n")->str() == "0-5,48-53");
  CHECK(IdSet::parse("")->empty());
  for (const char* bad : {"3-1", "-1", "1,,2", "a", "1-2-3", "0-99999999999"}) CHECK_FALSE(IdSet::parse(bad));
}

TEST_CASE("id sets combine like sets") {
  const IdSet left = IdSet::range(0, 4);
  const IdSet right{3, 4, 9};
  CHECK((left | right).str() == "0-4,9");
  CHECK((left & right).str() == "3-4");
  CHECK((left - right).str() == "0-2");
  CHECK(left.intersects(right));
  CHECK_FALSE(left.includes(right));
}

TEST_CASE("node names come out in Slurm's range form") {
  CHECK(host_range({"gpu203", "gpu17"}) == "gpu[17,203]");
  CHECK(host_range({"n10", "n9", "n8", "n9", "login", "a1"}) == "a1,login,n[8-10]");
  CHECK(host_range({"n08", "n09", "n10", "n011"}) == "n[08-10,011]");
  CHECK(host_range({"n", "n1", "n2"}) == "n,n[1-2]");
  CHECK(host_range({"ip-10-0-0-1", "ip-10-0-0-2"}) == "ip-10-0-0-[1-2]");
}

TEST_CASE("JSON that is nested too deeply is refused") {
  CHECK(parse_json("[[1]]").size() == 1);
  const std::string deep = std::string(100000, '[') + std::string(100000, ']');
  CHECK_THROWS(parse_json(deep));
  CHECK_THROWS(parse_presto_json(deep));
  CHECK(parse_presto_json(deep.substr(99900, 200)).size() == 1);
}

TEST_CASE("JSON keeps the order of its keys, and the last of equal ones, however wide it is") {
  CHECK(dump_json(parse_json(R"({"b": 1, "a": [{}, [], {"c": -2.5}], "b": "x"})")) ==
        R"({"a":[{},[],{"c":null}],"b":"x"})");
  CHECK(dump_json(parse_presto_json("[-2.5, 1e300]")) == "[-2.5,1e+300]");
  std::string wide = "{";
  for (int key = 20000; key > 0; --key) wide += '"' + std::to_string(key) + "\":{},";
  wide.back() = '}';
  CHECK(dump_json(parse_json(wide)) == wide);
}

}  // namespace presto::test

#include "helperd/inventory/card_details.hpp"
#include "helperd/inventory/slurm_hosts.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

TEST_CASE("a field is found in vital product data, and data that are cut short do no harm") {
  const std::string vpd = std::string("\x82\x02\0V3\x90\x0e\0", 8) +
                          "PN\x02V3V3\x06"
                          "abcde \x78";
  CHECK(vpd_field(vpd, "V3") == "abcde");
  for (std::size_t size = 0; size < 16; ++size) CHECK(vpd_field(vpd.substr(0, size), "V3").empty());
}

TEST_CASE("a node is found in slurm.conf by its name, host name or address, through ranges") {
  const SlurmConf conf{.node_lines = {{{"nodename", "DEFAULT"}},
                                      {{"nodename", "r[1-2]n[08-09]"}, {"nodehostname", "h[1,3-5]"}},
                                      {{"nodename", "x[0-99999999999]"}, {"nodeaddr", "10.0.0.9"}}},
                       .controllers = {"head(10.0.0.1)", "spare"}};
  CHECK(hosts_in_slurm_conf(conf, {"r2n08"}).own == Strings{"h4"});
  CHECK(hosts_in_slurm_conf(conf, {"h1"}).peers == Strings{"h3"});
  CHECK(hosts_in_slurm_conf(conf, {"10.0.0.9"}).own_is_node_addr);
  CHECK(hosts_in_slurm_conf(conf, {"r1n09"}).controllers == Strings{"10.0.0.1", "spare"});
}

}  // namespace
}  // namespace presto::test

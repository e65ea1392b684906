#include "common/model/options.hpp"

#include "common/model/http_uri.hpp"
#include "common/model/node_choice.hpp"
#include "common/model/plugin_settings.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

std::string refusal_of_options(const OptionValues& values) {
  try {
    parse_request(values);
  } catch (const Refusal& refusal) {
    return code_name(refusal.finding());
  }
  return "accepted";
}

}  // namespace

TEST_CASE("options become a request") {
  const Request request = parse_request({{"workers", "2"},
                                         {"ucx", "ib"},
                                         {"bind", "socket"},
                                         {"rails", "mlx5_0,mlx5_1+mlx5_2:2"},
                                         {"address", "2001:db8::/32"},
                                         {"port", "20000"},
                                         {"allow-mixed", ""}});
  CHECK(request.workers == 2);
  CHECK(request.fabric == Fabric::ib);
  CHECK(request.bind == Bind::socket);
  CHECK(request.rails == std::vector<Strings>{{"mlx5_0"}, {"mlx5_1", "mlx5_2:2"}});
  CHECK(request.addresses == Strings{"2001:db8::/32"});
  CHECK(request.base_port == 20000);
  CHECK(request.allow_mixed);
}

TEST_CASE("the limits of each number are exact") {
  CHECK(refusal_of_options({{"workers", "512"}}) == "accepted");
  CHECK(refusal_of_options({{"workers", "513"}}) == "option-invalid");
  CHECK(refusal_of_options({{"workers", "4294967297"}}) == "option-invalid");
  CHECK(refusal_of_options({{"port", "1023"}}) == "option-invalid");
  CHECK(refusal_of_options({{"workers", "2"}, {"port", "65522"}}) == "accepted");
  CHECK(refusal_of_options({{"workers", "2"}, {"port", "65523"}}) == "option-conflict");
}

TEST_CASE("options that cannot hold together are refused") {
  CHECK(refusal_of_options({{"ucx", "off"}, {"rails", "eth0"}}) == "option-conflict");
  CHECK(refusal_of_options({{"ucx", "off"}, {"verify", "fabric"}}) == "option-conflict");
  CHECK(refusal_of_options({{"workers", "3"}, {"address", "ib0,ib1"}}) == "option-conflict");
}

TEST_CASE("Java workers get neither UCX nor a GPU unless asked") {
  const Request plain = parse_request({{"engine", "java"}});
  CHECK(plain.fabric == Fabric::off);
  CHECK_FALSE(plain.gpus);
  CHECK(parse_request({{"engine", "java"}, {"ucx", "tcp"}}).fabric == Fabric::tcp);
}

TEST_CASE("plugstack arguments are defaults, with or without the prefix, but never a worker count") {
  const PluginSettings settings = parse_plugin_settings({"ucx=efa", "presto-verbose", "whole-nodes=no"});
  CHECK(settings.defaults == OptionValues{{"ucx", "efa"}, {"verbose", ""}});
  CHECK_FALSE(settings.whole_nodes);
  for (const char* bad : {"workers=8", "ucx", "socket=relative", "colour=red"}) {
    CHECK_THROWS_AS(parse_plugin_settings({bad}), Refusal);
  }
}

TEST_CASE("a node's GPUs are counted over all their types") {
  CHECK(gpus_in_gres("gpu:8") == 8);
  CHECK(gpus_in_gres("gpu:a100:4(S:0,1),gpu:t4:1(S:1),shard:16") == 5);
  CHECK(gpus_in_gres("gpumem:80G") == 0);
  CHECK(gpus_in_gres("") == 0);
}

TEST_CASE("a URI is taken apart in one way") {
  const auto parts_of = [](std::string_view uri) -> std::string {
    const auto parts = parse_http_uri(uri);
    return parts ? authority_of(parts->host, parts->port) + ' ' + parts->root : "none";
  };
  CHECK(parts_of("http://Head") == "head:80 http://Head");
  CHECK(parts_of("HTTPS://me:Word@head/v1?a@b") == "head:443 HTTPS://me:Word@head");
  CHECK(parts_of("http://[2001:db8::1]:8080/") == "[2001:db8::1]:8080 http://[2001:db8::1]:8080");
  for (const char* bad : {"head:80", "ftp://head", "http://", "http://[", "http://[]", "http://[::1",
                          "http://a:0", "http://a:65536", "http://a:", "http://a@b@c", "http://a b"})
    CHECK(parts_of(bad) == "none");
}

}  // namespace presto::test

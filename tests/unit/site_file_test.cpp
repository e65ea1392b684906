#include "helperd/site/site_file.hpp"

#include <regex>

#include "common/base/json.hpp"
#include "common/system/files.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

constexpr std::string_view full_site = R"(# Zürich
first_port = 20000
last_port = 20999
ignored_devices = ["mlx5_2", "0000:3b:*"]

[expected_rails]
efa = 4

[ucx]
version = "1.22"
prefix = "/opt/ucx"

[ucx_profiles.efa.gpu]
UCX_RNDV_FRAG_SIZE = "cuda:64M"
UCX_MAX_RNDV_RAILS = 2

[presto_keys.gpu]
"task.max-drivers-per-task" = 4
"cudf.enabled" = false
"async-data-cache-enabled" = ""
)";

std::string site_as_read(std::string_view content) {
  return dump_json(parse_site(content, "helperd.toml"));
}

std::string full_site_with(const char* pattern, const char* replacement) {
  return std::regex_replace(std::string(full_site), std::regex(pattern), replacement);
}

template <typename Read>
Finding site_refusal(Read read) {
  try {
    read();
  } catch (const Refusal& refusal) {
    return refusal.finding();
  }
  return {.message = "accepted"};
}

Finding site_fault(std::string_view content) {
  return site_refusal([&] { parse_site(content, "helperd.toml"); });
}

}  // namespace

TEST_CASE("every key of helperd.toml is read") {
  const Site site = parse_site(full_site, "helperd.toml");
  CHECK(site.first_port == 20000);
  CHECK(site.last_port == 20999);
  CHECK(site.ignored_devices == Strings{"mlx5_2", "0000:3b:*"});
  CHECK(site.expected_rails == std::map<std::string, int>{{"efa", 4}});
  CHECK(site.ucx.version == "1.22");
  CHECK(site.ucx.prefix == "/opt/ucx");
  CHECK(site.ucx_profiles.at("efa.gpu") ==
        Settings{{"UCX_MAX_RNDV_RAILS", "2"}, {"UCX_RNDV_FRAG_SIZE", "cuda:64M"}});
  CHECK(site.presto_keys.at("gpu") == Settings{{"async-data-cache-enabled", ""},
                                               {"cudf.enabled", "false"},
                                               {"task.max-drivers-per-task", "4"}});
}

TEST_CASE("helperd.toml reads the same however it was saved or laid out") {
  const std::string content = GENERATE(
      full_site_with("\n", "\r\n"), "\xEF\xBB\xBF" + std::string(full_site),
      "\xEF\xBB\xBF" + full_site_with("\n", "\r\n"), full_site_with("\n$", ""), full_site_with(" = ", "="),
      full_site_with("\n", " \t\n\n\t"), full_site_with("\n", "  # why\n"), full_site_with("\"", "'"),
      full_site_with("20000", "20_000"), full_site_with(", (.*)\\]", ",\n  $1,\n]"),
      full_site_with("\"(task[^\"]*)\"", "$1"), full_site_with("efa\\.gpu", "\"efa.gpu\""),
      full_site_with("\\[expected_rails\\]\nefa = 4", "expected_rails = { efa = 4 }"));
  CAPTURE(content);
  CHECK(site_as_read(content) == site_as_read(full_site));
}

TEST_CASE("an empty helperd.toml and the shipped one give the defaults, and its examples are valid") {
  const std::string sample =
      read_file(PRESTO_SOURCE_DIR "/etc/helperd.toml", max_site_file_bytes).value_or("");
  CHECK(site_as_read("") == dump_json(Site{}));
  CHECK(site_as_read("\xEF\xBB\xBF") == dump_json(Site{}));
  CHECK(site_as_read(sample) == dump_json(Site{}));
  const Site examples = parse_site(std::regex_replace(sample, std::regex("\n#([^ \n])"), "\n$1"), "sample");
  CHECK(examples.expected_rails.at("ib") == 8);
  CHECK(examples.presto_keys.at("gpu").at("task.max-drivers-per-task") == "4");
}

TEST_CASE("a Presto key may hold placeholders, and braces of its own") {
  const std::string value = R"({data_folder}/{threads} ${HOME} {"a": 1} x{2} {})";
  const Site site = parse_site("[presto_keys.cpu]\n'discovery.uri' = '" + value + "'", "helperd.toml");
  CHECK(site.presto_keys.at("cpu").at("discovery.uri") == value);
}

TEST_CASE("a fault in helperd.toml is named with its line and a fix") {
  struct Slip {
    const char* content;
    const char* message;
    const char* fix;
  };
  const Slip fault = GENERATE(values<Slip>({
      {"\n\nfrist_port = 1", "line 3: unknown key 'frist_port'", "Did you mean first_port?"},
      {"\xEF\xBB\xBF# a\r\n\r\nFirst-Port = 1\r\n", "line 3: unknown key 'First-Port'", "first_port?"},
      {"colour = 1", "line 1: unknown key 'colour'", "The keys are"},
      {"[ucx]\nfirst_port = 20000", "line 2: unknown key 'ucx.first_port'", "above the first [table]"},
      {"[ucx_profile.efa]\nUCX_TLS = 'srd'", "line 2: unknown key", "[ucx_profiles.LAYER]"},
      {"first_port = '20000'", "line 1: first_port must be a whole number, not text", "without quotes"},
      {"first_port = 80", "line 1: first_port cannot be 80", "from 1024"},
      {"last_port = 4294977296", "line 1: last_port cannot be 4294977296", "to 65535"},
      {"first_port = 20000\nlast_port = 20008", "line 2: first_port 20000 and last_port 20008", "10 ports"},
      {"ignored_devices = 'mlx5_2'", "line 1: ignored_devices must be a list of text, not text",
       "[\"mlx5_2\""},
      {"ignored_devices = ['a', 2]", "line 1: ignored_devices must be a list of text", "[\"mlx5_2\""},
      {"expected_rails = 4", "line 1: expected_rails must be a table", "[expected_rails]"},
      {"[ucx]\nversion = 1.20", "line 2: ucx.version must be text, not a decimal number", "double quotes"},
      {"[ucx]\nversion = 'v1.22'", "line 2: ucx.version cannot be 'v1.22'", "\"1.22\""},
      {"[ucx]\nprefix = '~/ucx'", "line 2: ucx.prefix cannot be '~/ucx'", "absolute"},
      {"[ucx_profiles.eth]\nUCX_TLS = 'tcp'", "line 2: ucx_profiles.eth.UCX_TLS is not inside", "roce"},
      {"[ucx_profiles.efa]\nLD_PRELOAD = 'x'", "line 2: 'LD_PRELOAD' is not a UCX variable", "UCX_"},
      {"[ucx_profiles.ib]\nUCX_NET_DEVICES = 'x'", "line 2: UCX_NET_DEVICES differs", "ignored_devices"},
      {"[presto_keys.cpu]\na = 'x{thread}'", "line 2: presto_keys.cpu.a holds '{thread}'", "mean {threads}?"},
      {"[presto_keys.cpu]\na = '{threads'", "line 2: presto_keys.cpu.a holds '{threads'", "mean {threads}?"},
      {"[presto_keys.cpu]\na = '{threads}{colour}'", "holds '{colour}'", "{node_id}, {ucx_port}"},
      {"[presto_keys.gpu]\n'node.id' = 'x'", "line 2: node.id is part of each worker's identity",
       "Take it out"},
      {"[presto_keys.java]\nhttp-server.http.port = 1", "line 2: http-server.http.port is part",
       "first_port"},
      {"[presto_keys.cpu]\n'a b' = 1", "line 2: 'a b' is not a Presto key", "letters"},
      {"[presto_keys.cpu]\na = \"1\\nb=2\"", "line 2: presto_keys.cpu.a holds a line break", "one line"},
      {"[presto_keys.cpu]\na.b = 1\n'a.b' = 2", "line 3: presto_keys.cpu.a.b is set a second time",
       "Keep one"},
      {"first_port = 20000\nfirst_port = 21000", "line 2: not valid TOML", "each key once"},
      {"\nfirst_port: 20000", "line 2: not valid TOML", "key = value"},
      {"[ucx]\nprefix = /opt/ucx", "line 2: not valid TOML", "double quotes"},
      {"[ucx]\nprefix = “/opt/ucx”", "line 2: not valid TOML", "straight"},
      {"first_port = 20000\rlast_port = 21000\r", "CR alone", "LF or CRLF"},
      {"\xFF\xFE#", "UTF-16", "iconv"},
  }));
  const Finding finding = site_fault(fault.content);
  CAPTURE(fault.content, finding.message, finding.fix);
  CHECK(finding.code == Code::config_invalid);
  CHECK(finding.message.starts_with("helperd.toml"));
  CHECK(mentions(finding.message, fault.message));
  CHECK(mentions(finding.fix, fault.fix));
}

TEST_CASE("of several faults in helperd.toml, the first in the file is named") {
  CHECK(mentions(site_fault("zebra = 1\nant = 2\n").message, "line 1: unknown key 'zebra'"));
}

TEST_CASE("keys and lists nested without end are refused") {
  std::string key = "a";
  while (key.size() < max_site_file_bytes / 2) key += ".a";
  CHECK(site_fault(key + " = 1").code == Code::config_invalid);
  CHECK(site_fault("a = " + std::string(max_site_file_bytes / 2, '[')).code == Code::config_invalid);
}

TEST_CASE("a helperd.toml that was named must be there, and be a file") {
  const Finding absent = site_refusal([] { load_site(PRESTO_SOURCE_DIR "/etc/absent.toml"); });
  CHECK(absent.code == Code::config_unreadable);
  CHECK(mentions(absent.message, "absent.toml: No such file"));
  CHECK(mentions(site_refusal([] { load_site("/"); }).message, "Is a directory"));
  CHECK(mentions(site_refusal([] { load_site("/dev/zero"); }).message, "not a regular file"));
}

}  // namespace presto::test

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "common/base/format.hpp"
#include "common/protocol/messages.hpp"
#include "common/system/local_socket.hpp"
#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

constexpr Code accepted = Code::of_later_release;  // stands for no refusal

template <typename Parse>
Finding protocol_refusal(Parse parse) {
  try {
    parse();
  } catch (const Refusal& refusal) {
    return refusal.finding();
  }
  return {.code = accepted};
}

Finding query_refusal(const std::string& bytes) {
  return protocol_refusal([&] { parse_query(bytes); });
}

Finding launch_refusal(const std::string& bytes, const LaunchQuery& query) {
  return protocol_refusal([&] { parse_launch_answer(bytes, query); });
}

std::string launch_query_with(std::string_view fields) {
  return text(R"({{"protocol":1,"launch":{{"job_id":1,"step_id":0,"user_id":5,{}}}}})", fields);
}

std::string answer_leasing(std::vector<int> ports) {
  return encode_answer(LaunchAnswer{.http_ports = std::move(ports)});
}

TEST_CASE("a query arrives as it was sent, on one line") {
  const std::string line = encode_query(
      LaunchQuery{.job_id = 4294967295, .step_id = 7, .user_id = 4294967294, .slots = 8, .base_port = 20000});
  CHECK(line.find('\n') == line.size() - 1);
  const auto launch = std::get<LaunchQuery>(parse_query(line));
  CHECK(launch.job_id == 4294967295);
  CHECK(launch.step_id == 7);
  CHECK(launch.user_id == 4294967294);
  CHECK(launch.slots == 8);
  CHECK(launch.base_port == 20000);
  CHECK(std::get<StatusQuery>(parse_query(encode_query(StatusQuery{.recheck = true}))).recheck);
}

TEST_CASE("a field that a later release adds is passed over") {
  CHECK(query_refusal(launch_query_with(R"("slots":1,"colour":[1])")).code == accepted);
}

TEST_CASE("a number is never wrapped or rounded to fit") {
  const std::string fields = GENERATE(R"("slots":0)", R"("slots":-1)", R"("slots":1.5)", R"("slots":"2")",
                                      R"("slots":4294967297)", R"("slots":1e400)", R"("base_port":10000)",
                                      R"("slots":1,"base_port":80)", R"("slots":1,"base_port":65536)");
  CAPTURE(fields);
  CHECK(query_refusal(launch_query_with(fields)).code == Code::request_invalid);
}

TEST_CASE("what is not a query is refused in a few words") {
  const std::string bytes =
      GENERATE(as<std::string>{}, "", "null", "[]", "{}", R"({"protocol":1})", R"({"protocol":1,"status":3})",
               R"({"protocol":1,"status":{}} x)", '"' + std::string(900, '\xff'));
  const Finding finding = query_refusal(bytes);
  CHECK(finding.code == Code::request_invalid);
  CHECK(finding.message.size() < 300);
}

TEST_CASE("a query may be 1,024 bytes long and 16 levels deep") {
  std::string padded = R"({"protocol":1,"status":{}})";
  padded.resize(1024, ' ');
  CHECK(query_refusal(padded).code == accepted);
  CHECK(mentions(query_refusal(padded + ' ').message, "longer than 1024 bytes"));
  const auto nested = [](std::size_t depth) {
    return R"({"protocol":1,"status":{},"x":)" + std::string(depth, '[') + std::string(depth, ']') + '}';
  };
  CHECK(query_refusal(nested(16)).code == accepted);
  CHECK(mentions(query_refusal(nested(17)).message, "nested too deeply"));
}

TEST_CASE("both ends word another protocol version alike") {
  const Finding finding = query_refusal(R"({"protocol":2,"status":{}})");
  CHECK(finding.code == Code::daemon_version);
  CHECK(finding == launch_refusal(R"({"protocol":2,"launch":{}})", {.slots = 1}));
}

TEST_CASE("the daemon's refusal reaches the caller, always as an error") {
  const Finding arrived =
      launch_refusal(encode_refusal(make_finding(Code::port_busy, Severity::note, "it is", "Wait.")), {});
  CHECK(arrived == make_finding(Code::port_busy, "it is", "Wait."));
}

TEST_CASE("an answer must lease the ports that were asked for") {
  const auto code = [](std::vector<int> ports, std::optional<int> base = {}) {
    return launch_refusal(answer_leasing(std::move(ports)), {.slots = 2, .base_port = base}).code;
  };
  CHECK(code({10000, 65532}) == accepted);
  CHECK(code({20000, 20010}, 20000) == accepted);
  CHECK(code({10000}) == Code::daemon_answer_invalid);
  CHECK(code({10000, 10003}) == Code::daemon_answer_invalid);
  CHECK(code({22, 10000}) == Code::daemon_answer_invalid);
  CHECK(code({10000, 65533}) == Code::daemon_answer_invalid);
  CHECK(code({20000, 20020}, 20000) == Code::daemon_answer_invalid);
}

TEST_CASE("a float that no integer can hold is refused, not cast") {
  const auto code = [](std::string_view site) {
    return launch_refusal(
               text(R"({{"protocol":1,"launch":{{"http_ports":[10000],"inventory":{{}},"site":{}}}}})", site),
               {.slots = 1})
        .code;
  };
  CHECK(code(R"({"first_port":10000})") == accepted);
  CHECK(code(R"({"first_port":1e24})") == Code::daemon_answer_invalid);
  CHECK(code(R"({"first_port":-1e24})") == Code::daemon_answer_invalid);
}

TEST_CASE("the daemon cannot put LD_PRELOAD into a job's environment") {
  LaunchAnswer answer{.http_ports = {10000}};
  answer.site.ucx_profiles["all"]["UCX_LOG_LEVEL"] = "info";
  CHECK(launch_refusal(encode_answer(answer), {.slots = 1}).code == accepted);
  answer.site.ucx_profiles["all"]["LD_PRELOAD"] = "other.so";
  CHECK(launch_refusal(encode_answer(answer), {.slots = 1}).code == Code::daemon_answer_invalid);
}

TEST_CASE("a short answer cannot unfold into a huge inventory") {
  std::string cores = R"({"cpus":"0"})";
  for (int core = 0; core < 1000; ++core) cores += R"(,{"cpus":"0-65535"})";
  const std::string answer = R"({"protocol":1,"launch":{"inventory":{"cores":[)" + cores + "]}}}";
  CHECK(mentions(launch_refusal(answer, {}).message, "too many CPUs"));
}

TEST_CASE("the answer for a node of 2,048 CPUs is far below the limit") {
  LaunchAnswer answer{.http_ports = {10000}};
  for (int core = 0; core < 1024; ++core) answer.inventory.cores.push_back({.cpus = {core, core + 1024}});
  const std::string bytes = encode_answer(answer);
  CHECK(bytes.size() < max_answer_bytes / 10);
  CHECK(parse_launch_answer(bytes, {.slots = 1}).inventory.cores.back().cpus == IdSet{1023, 2047});
}

TEST_CASE("a descriptor arrives close-on-exec, and a closed peer raises no signal") {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const Descriptor sender(ends[0]);
  Descriptor receiver(ends[1]);
  const Descriptor file(::open("/dev/null", O_RDONLY));
  REQUIRE(send_with_descriptor(sender.get(), "line", file.get()) == 4);
  std::string bytes;
  Descriptor arrived;
  REQUIRE(receive_with_descriptor(receiver.get(), bytes, arrived) == 4);
  CHECK(bytes == "line");
  CHECK(::fcntl(arrived.get(), F_GETFD) == FD_CLOEXEC);
  receiver.reset();
  CHECK(send_with_descriptor(sender.get(), "line", -1) == -1);
}

}  // namespace
}  // namespace presto::test

#include "common/presto/properties.hpp"

#include "tests/unit/catch.hpp"

namespace presto::test {
namespace {

Properties native_properties(std::string_view bytes) {
  return parse_properties(bytes, Engine::native, "f");
}

TEST_CASE("every way to save a properties file gives the same lines") {
  using namespace std::string_literals;
  const std::string saved =
      GENERATE("a.b=1\nc=x\n"s, "a.b=1\nc=x"s, "a.b=1\r\nc=x\r\n"s, "a.b=1\rc=x\r"s,
               "\xEF\xBB\xBF"
               "a.b=1\nc=x\n"s,
               "a.b=1\n\xEF\xBB\xBF"
               "c=x\n"s,
               "  a.b = 1  \n\tc\t=\tx\t\n"s, "a.b: 1\nc:x\n"s, "a.b 1\nc=x\n"s, "a.b=\\\r\n    1\r\nc=x\\"s,
               "a.\\\n  b=1\nc=x\n"s, "a.b=1\nc=x\na.b=1\n"s,
               "\xFF\xFE"
               "a\0.\0b\0=\0"
               "1\0\r\0\n\0c\0=\0x\0"s,
               "\xFE\xFF\0a\0.\0b\0=\0"
               "1\0\n\0c\0=\0x"s);
  const Engine engine = GENERATE(Engine::native, Engine::java);
  CAPTURE(saved);
  const Properties properties = parse_properties(saved, engine, "f");
  CHECK(properties.str() == "a.b=1\nc=x\n");
  CHECK(properties.findings.empty());
}

TEST_CASE("UTF-16 beyond ASCII becomes UTF-8") {
  using namespace std::string_literals;
  CHECK(native_properties("\xFF\xFE"
                          "k\0=\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE"s)
            .get("k") == "é€😀");
}

TEST_CASE("damaged UTF-16 is refused as not text") {
  using namespace std::string_literals;
  const std::string start = "\xFF\xFEk\0=\0"s;
  CHECK(codes(native_properties(start + GENERATE("x"s, "\x00\xDEx\0"s)).findings) ==
        Strings{"template-syntax"});
}

TEST_CASE("comments stay, begin with # and never continue") {
  CHECK(native_properties("# one \\\na=1\n\n  ! two\n").str() == "# one \\\na=1\n\n# two\n");
}

TEST_CASE("a value is text, whatever it holds") {
  const std::string value = GENERATE(as<std::string>{}, "$(id)`id`", "a&b\\1|c", "%s%n{}{0}", "${HOME}",
                                     "C:\\dir\\\\", "http://h:1/?a=b#c", "=:", "a\"quote\"", "caf\xE9", "");
  const Properties properties = native_properties("k=" + value + "\nnext=1\n");
  CHECK(properties.get("k") == value);
  CHECK(properties.str() == "k=" + value + "\nnext=1\n");
  CHECK(properties.findings.empty());
}

TEST_CASE("an escaped last blank does not turn into a continuation") {
  CHECK(parse_properties("k=a\\  \nnext=1\n", Engine::java, "f").str() == "k=a\\ \nnext=1\n");
}

TEST_CASE("of equal keys the one stays that the engine would use") {
  const char* twice = "k=secret1\nother=1\nk=secret2\n";
  CHECK(native_properties(twice).str() == "k=secret1\nother=1\n");
  CHECK(parse_properties(twice, Engine::java, "f").str() == "k=secret2\nother=1\n");
  const Findings findings = native_properties(twice).findings;
  REQUIRE(codes(findings) == Strings{"template-key-twice"});
  CHECK(findings[0].message == "f sets k on lines 1 and 3, and a native worker takes the first");
}

TEST_CASE("a value that the engine would misread is an error") {
  const std::string line = GENERATE(as<std::string>{}, "k=4 # cores", "k=two words", "a.secret=x, y");
  CHECK(codes(native_properties(line).findings) == Strings{"template-value-misread"});
  CHECK(has_error(native_properties(line).findings));
  CHECK(has_error(parse_properties(line, Engine::java, "f").findings) == mentions(line, "#"));
}

TEST_CASE("a label, or a password that Java reads as typed, may hold what looks like a mistake") {
  CHECK_FALSE(has_error(native_properties("node.location=rack 1").findings));
  CHECK_FALSE(has_error(parse_properties("a.password=x #1", Engine::java, "f").findings));
}

TEST_CASE("quotes and invisible characters in a value are named") {
  const std::string value = GENERATE(as<std::string>{}, "\"8\"", "'x'", "\xC2\xA0x", "8\xE2\x80\x8B");
  const Properties properties = parse_properties("k=" + value, GENERATE(Engine::native, Engine::java), "f");
  CHECK(properties.get("k") == value);
  CHECK(codes(properties.findings) == Strings{"template-value-misread"});
  CHECK(native_properties(R"(k="a","b")").findings.empty());
}

TEST_CASE("a line that is no property is named") {
  const std::string line = GENERATE(as<std::string>{}, "=1", "word", "some stray words", "<<<<<<< HEAD",
                                    "[section]", "// comment", "k\xC2\xA0=1", "export K=1");
  const Findings findings = native_properties("a=1\n" + line + "\n").findings;
  REQUIRE(codes(findings) == Strings{"template-syntax"});
  CHECK(findings[0].message == "f:2 is not key=value");
}

TEST_CASE("a file of another kind draws few findings") {
  CHECK(codes(native_properties(std::string("a=\0", 3)).findings) == Strings{"template-syntax"});
  std::string prose;
  for (int line = 0; line < 1000; ++line) prose += "words\n";
  CHECK(native_properties(prose).findings.size() == 10);
}

TEST_CASE("a file is plain only if presto_server reads it as we do") {
  for (const char* plain : {"", "a=1", "# c\r\n a = 1 \r\n", "a=1\na=2\n"})
    CHECK(native_properties(plain).plain);
  for (const char* other : {"a: 1", "! c", "a=\\\n1", "\xEF\xBB\xBF#", "a=1\rb=2", "a.b 1"}) {
    CHECK_FALSE(native_properties(other).plain);
  }
}

}  // namespace
}  // namespace presto::test

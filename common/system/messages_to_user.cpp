#include "common/system/messages_to_user.hpp"

#include <unistd.h>

#include "common/system/descriptor.hpp"

namespace presto {

void print_findings(const Findings& findings) {
  print_message(render_findings(merge_findings(findings)));
}

void print_message(std::string_view lines) {
  write_all(STDERR_FILENO, lines);
}

}  // namespace presto

#include "common/base/product.hpp"

namespace presto {

std::string_view product_version() {
  return PRESTO_VERSION;
}

}  // namespace presto

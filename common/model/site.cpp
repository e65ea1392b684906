#include "common/model/site.hpp"

#include "common/base/json.hpp"

namespace presto {

PRESTO_JSON_FIELDS(UcxPolicy, version, prefix)
PRESTO_JSON_FIELDS(Site, first_port, last_port, ignored_devices, fabric_devices, expected_rails, ucx,
                   ucx_profiles, presto_keys)

}  // namespace presto

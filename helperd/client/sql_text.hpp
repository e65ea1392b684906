// The little that run-sql must know of SQL.
#pragma once

#include <string>
#include <vector>

namespace presto {

// Cuts at the semicolons that are in no string, quoted name or comment. Pieces with no SQL are left out.
// Throws std::invalid_argument if one of those is not closed.
std::vector<std::string> split_statements(const std::string& sql);

// `metadata` is SHOW, DESCRIBE and ANALYZE. A query of metadata names a table that the coordinator itself
// serves.
enum class StatementKind { data, metadata, query_of_metadata };

// `catalog` and `schema` are those that USE has chosen, if any.
StatementKind kind_of_statement(const std::string& sql, const std::string& catalog,
                                const std::string& schema);

}  // namespace presto

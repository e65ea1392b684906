// The coordinator's config, rendered from its template as a worker's is.
#pragma once

#include <cstdint>
#include <string>

#include "common/presto/cluster_variables.hpp"
#include "common/presto/jvm_options.hpp"
#include "common/presto/main_files.hpp"
#include "helperd/slots/cluster/cluster_settings.hpp"

namespace presto {

class CoordinatorConfig {
 public:
  // Reads and checks the template, before anything starts. Throws Refusal.
  CoordinatorConfig(const ClusterSettings& settings, const std::string& run_folder);

  const Findings& findings() const { return findings_; }

  // What to take from the workers of its node. 0: the plugin chooses.
  std::int64_t memory_mb() const;

  // The node.environment of this cluster alone, so that no other's workers can join it.
  const std::string& identity() const { return identity_; }

  // Whether the user has session defaults of their own, beside which there can be no others.
  bool has_session_manager() const;

  // Makes `folder` anew. With `exchange_rule`, queries have the cuDF exchange on by default. Throws Refusal.
  void write(const std::string& folder, const CoordinatorNote& note, bool exchange_rule) const;

 private:
  const ClusterSettings& settings_;
  Findings findings_;
  TemplateFiles files_;
  MainFiles main_;
  JvmOptions jvm_;
  Properties optional_keys_;
  std::string identity_;
};

}  // namespace presto

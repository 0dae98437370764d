#include "conformance/check/wire.h"

#include <nlohmann/json.hpp>

namespace npusim::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RtlUnitReport, name, source, cycles, transactions, bypassed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RtlMismatch, unit, operation, offset, coordinate, inputs,
                                   expected, actual, cycle, seed, waveform, waveform_problem)

}  // namespace npusim::sim

namespace npusim::conformance {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckItem, id, path, view_case, inputs, expected, is_trace,
                                   problem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaseResult, id, passed, message, seconds, is_view_case,
                                   values_differ, is_trace, is_stray, values_compared, notes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FuzzFailure, seed, family, npu, device, message, steps, trace,
                                   command)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FuzzResult, seeds, stopped_early, programs_by_family, coverage,
                                   requires_coverage, failures)

namespace {

// CBOR, unlike JSON, keeps text that is not UTF-8.
std::string cbor_of(const nlohmann::json& fields) {
  std::string bytes;
  nlohmann::json::to_cbor(fields, bytes);
  return bytes;
}

template <typename Result>
std::string encode_result(const Result& result) {
  nlohmann::json fields = result;
  if (result.rtl) fields["rtl"] = result.rtl->units;
  if (result.rtl && result.rtl->mismatch) fields["rtl_mismatch"] = *result.rtl->mismatch;
  return cbor_of(fields);
}

template <typename Result>
void decode_result(std::string_view bytes, Result& result) {
  const nlohmann::json fields = nlohmann::json::from_cbor(bytes);
  fields.get_to(result);
  if (fields.contains("rtl")) fields["rtl"].get_to(result.rtl.emplace().units);
  if (fields.contains("rtl_mismatch"))
    fields["rtl_mismatch"].get_to(result.rtl->mismatch.emplace());
}

}  // namespace

std::string to_wire(const CheckItem& item) { return cbor_of(item); }
std::string to_wire(const CaseResult& result) { return encode_result(result); }
std::string to_wire(const FuzzResult& result) { return encode_result(result); }
void from_wire(std::string_view bytes, CheckItem& item) {
  nlohmann::json::from_cbor(bytes).get_to(item);
}
void from_wire(std::string_view bytes, CaseResult& result) { decode_result(bytes, result); }
void from_wire(std::string_view bytes, FuzzResult& result) { decode_result(bytes, result); }

}  // namespace npusim::conformance

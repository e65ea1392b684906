#include "helperd/client/dialer.hpp"

#include <curl/curl.h>

#include <deque>
#include <map>

#include "common/base/deadline.hpp"
#include "common/base/format.hpp"
#include "common/base/strings.hpp"
#include "common/model/http_uri.hpp"

namespace presto {
namespace {

constexpr std::size_t max_open_calls = 256;
constexpr std::size_t max_reply_bytes = std::size_t{256} << 20U;

}  // namespace

class OpenCall {
 public:
  OpenCall(RemoteCall call, Dialer::Handler handler, const std::optional<Gate>& gate)
      : call_(std::move(call)), handler_(std::move(handler)) {
    if (!easy_) throw std::bad_alloc();
    // A server need not understand 100-continue, and a statement is no form.
    if (call_.body) call_.headers.insert(call_.headers.end(), {"Expect:", "Content-Type: text/plain"});
    for (const std::string& header : call_.headers)
      headers_.reset(::curl_slist_append(headers_.release(), header.c_str()));
    set(CURLOPT_URL, call_.url.c_str());
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_FORBID_REUSE, 1L);
    set(CURLOPT_CONNECT_ONLY, call_.only_connects ? 1L : 0L);
    set(CURLOPT_TIMEOUT, static_cast<long>(call_.time.count()));
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_WRITEFUNCTION, take_body);
    set(CURLOPT_WRITEDATA, &result_);
    set(CURLOPT_HEADERFUNCTION, take_header);
    set(CURLOPT_HEADERDATA, &result_);
    if (call_.deletes) set(CURLOPT_CUSTOMREQUEST, "DELETE");
    if (call_.body) set(CURLOPT_POSTFIELDS, call_.body->c_str());
    if (!gate) return;
    gate_headers_.reset(::curl_slist_append(nullptr, (gate_secret_header + gate->secret).c_str()));
    set(CURLOPT_PROXY, ("http://" + authority_of(gate->host, gate->port)).c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_HTTPPROXYTUNNEL, 1L);
    set(CURLOPT_PROXYHEADER, gate_headers_.get());
  }

  CURL* handle() const { return easy_.get(); }

  void finish(CURLcode code) {
    result_.status = static_cast<int>(number(CURLINFO_RESPONSE_CODE));
    result_.failure = describe(code);
    easy_.reset();
    handler_(result_);
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    ::curl_easy_setopt(easy_.get(), option, value);
  }

  long number(CURLINFO which) const {
    long value = 0;
    ::curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

  std::string describe(CURLcode code) const {
    if (code == CURLE_OK) return "";
    // The gate's status line has its reason.
    if (number(CURLINFO_HTTP_CONNECTCODE) > 200 && !result_.headers.empty())
      return result_.headers[0].substr(std::min(result_.headers[0].size(), sizeof("HTTP/1.1 502")));
    if (code == CURLE_COULDNT_CONNECT && gate_headers_) return "the cluster's gate does not answer";
    if (code == CURLE_OPERATION_TIMEDOUT) return text("no answer in {} s", call_.time.count());
    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY)
      return "the answer is not HTTP";
    if (code == CURLE_WRITE_ERROR) return "the answer is too long";
    const long fault = code == CURLE_COULDNT_CONNECT ? number(CURLINFO_OS_ERRNO) : 0;
    return fault != 0 ? describe_errno(static_cast<int>(fault)) : ::curl_easy_strerror(code);
  }

  static std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, void* result) {
    return static_cast<CallResult*>(result)->body.append(bytes, size).size() > max_reply_bytes ? 0 : size;
  }

  static std::size_t take_header(char* bytes, std::size_t /*one*/, std::size_t size, void* result) {
    static_cast<CallResult*>(result)->headers.emplace_back(trim({bytes, size}));
    return size;
  }

  RemoteCall call_;
  Dialer::Handler handler_;
  CallResult result_;
  using HeaderList = std::unique_ptr<curl_slist, decltype(&::curl_slist_free_all)>;
  HeaderList headers_{nullptr, ::curl_slist_free_all};
  HeaderList gate_headers_{nullptr, ::curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&::curl_easy_cleanup)> easy_{::curl_easy_init(), ::curl_easy_cleanup};
};

struct Dialer::Queue {
  std::unique_ptr<CURLM, decltype(&::curl_multi_cleanup)> multi{::curl_multi_init(), ::curl_multi_cleanup};
  std::deque<std::pair<RemoteCall, Handler>> waiting;
  std::map<CURL*, std::unique_ptr<OpenCall>> open;
  std::optional<Gate> gate;

  // Moves every open call on. Whether one has finished.
  bool advance() {
    for (; open.size() < max_open_calls && !waiting.empty(); waiting.pop_front()) {
      auto call = std::make_unique<OpenCall>(std::move(waiting.front().first),
                                             std::move(waiting.front().second), gate);
      CURL* const handle = call->handle();
      ::curl_multi_add_handle(multi.get(), handle);
      open[handle] = std::move(call);
    }
    int count = 0;
    ::curl_multi_perform(multi.get(), &count);
    const std::size_t before = open.size();
    while (const CURLMsg* done = ::curl_multi_info_read(multi.get(), &count)) {
      const CURLcode code = done->data.result;
      const auto entry = open.extract(done->easy_handle);
      ::curl_multi_remove_handle(multi.get(), entry.key());
      entry.mapped()->finish(code);
    }
    return open.size() < before;
  }
};

Dialer::Dialer(std::optional<Gate> gate) : queue_(std::make_unique<Queue>()) {
  if (!queue_->multi) throw std::bad_alloc();
  queue_->gate = std::move(gate);
}

Dialer::~Dialer() {
  for (const auto& [handle, call] : queue_->open) ::curl_multi_remove_handle(queue_->multi.get(), handle);
}

void Dialer::dial(RemoteCall call, Handler handler) {
  queue_->waiting.emplace_back(std::move(call), std::move(handler));
}

void Dialer::run_for(std::chrono::milliseconds time) {
  for (const Deadline end(time); !end.passed() && !(queue_->open.empty() && queue_->waiting.empty());) {
    if (!queue_->advance())
      ::curl_multi_poll(queue_->multi.get(), nullptr, 0, end.milliseconds_left(), nullptr);
  }
}

CallResult Dialer::ask(RemoteCall call) {
  std::optional<CallResult> answer;
  dial(std::move(call), [&](const CallResult& result) { answer = result; });
  while (!answer) run_for(std::chrono::seconds(1));
  return *answer;
}

}  // namespace presto

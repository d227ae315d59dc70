-- For wrk. Arguments: a file of paths, and a mode. "miss" makes each URL unique; "star" posts a new key.
local paths, mode, sent, run = {}, "", 0, os.time()

function init(args)
  for line in io.lines(args[1]) do paths[#paths + 1] = line end
  mode = args[2]
end

function request()
  sent = sent + 1
  local path = paths[sent % #paths + 1]
  if mode == "star" then
    return wrk.format("POST", path, nil, string.format('{"star_key":"bench-%d-%d"}', run, sent))
  end
  return wrk.format("GET", mode == "miss" and path .. "&unique=" .. sent or path)
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"per_second":%f,"p50":%f,"p99":%f,"errors":%d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end

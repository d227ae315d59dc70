-- For wrk. Arguments: a file with a mode and a path on each line, and how many visitors to speak for.
-- The mode "miss" makes each URL unique, and "star" posts a new key.
local modes, paths, visitors, sent, run = {}, {}, 0, 0, os.time()

function init(args)
  for line in io.lines(args[1]) do
    local place = #paths + 1
    modes[place], paths[place] = line:match("(%S+) (.*)")
  end
  visitors = tonumber(args[2])
end

function request()
  sent = sent + 1
  local mode, path = modes[sent % #paths + 1], paths[sent % #paths + 1]
  if visitors > 0 then
    local visitor = math.random(visitors) - 1
    wrk.headers["X-Forwarded-For"] = string.format("198.18.%d.%d", math.floor(visitor / 256), visitor % 256)
  end
  if mode == "star" then
    return wrk.format("POST", path, nil, string.format('{"star_key":"bench-%d-%d"}', run, sent))
  elseif mode == "miss" then
    path = path .. (path:find("?", 1, true) and "&" or "?") .. "unique=" .. sent
  end
  return wrk.format("GET", path)
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests":%d,"per_second":%f,"p50":%f,"p99":%f,"errors":%d}',
    summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end

# WEBrick, with RDoc behind it, under the load of its own clients.
# With an argument, it prints each call that is made, as "CALLER FILE:LINE\tCALLEE FILE".
require "net/http"
require "rdoc"
require "webrick"

TEXT = File.read(WEBrick::HTTPServer.instance_method(:run).source_location[0])[0, 3000]
server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 0, AccessLog: [],
                                 Logger: WEBrick::Log.new(File::NULL))
server.mount_proc("/") do |_, response|
  response.body = RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(TEXT.gsub(/^ *# ?/, ""))
end
fetch = proc { Net::HTTP.start("127.0.0.1", server[:Port], nil) { _1.get("/") } }

calls = {}
trace = TracePoint.new(:call, :b_call) do
  places = caller_locations(1).map { "#{_1.path}:#{_1.lineno}" }
  places.each_cons(2) { |callee, from| calls["#{from}\t#{callee.sub(/:\d+$/, "")}"] = true }
end
trace.enable if ARGV[0]
Thread.new { server.start }
Thread.new do
  3.times(&fetch)
  trace.disable
  puts calls.keys, "ready"
  $stdout.flush
  loop(&fetch)
end.join

# WEBrick, with RDoc behind it, under the load of its own clients.
# First it prints each call that some requests make, as "CALLER'S FILE:LINE\tCALLEE'S FILE".
$LOAD_PATH.concat(Dir["/usr/share/rubygems-integration/all/gems/webrick-*/lib"])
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
  places = caller_locations(1).map { "#{_1.path}:#{_1.lineno}" }.grep_v(/^<internal:/)
  places.each_cons(2) { |callee, from| calls["#{from}\t#{callee.sub(/:\d+$/, "")}"] = true }
end
trace.enable
Thread.new { server.start }
Thread.new do
  3.times(&fetch)
  trace.disable
  puts calls.keys, "ready"
  $stdout.flush
  loop(&fetch)
end.join

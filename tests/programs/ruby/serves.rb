# WEBrick, with RDoc behind it, under the load of its own clients.
# With an argument it ends soon, and prints each call that was made, as "FILE:LINE\tCALLEE'S FILE".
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
trace = TracePoint.new(:call, :b_call, :c_call, :raise) do
  places = caller_locations(1).map { "#{_1.path}:#{_1.lineno}" }.grep_v(/^<internal:/)
  places.each_cons(2) { |callee, from| calls["#{from}\t#{callee.sub(/:\d+$/, "")}"] = true }
end
trace.enable if ARGV[0]
Thread.new { server.start }
Thread.new do
  (1..).each do |count|
    fetch.call
    next unless count == 4
    break if ARGV[0]
    puts "ready"
    $stdout.flush
  end
end.join
trace.disable
puts calls.keys

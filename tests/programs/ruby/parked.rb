# Parks threads in known places, and prints for each its name and its own backtrace, outermost first.

class Ledger
  def self.open(&work) = new.post(&work)

  def post
    [1].each do
      "text" =~ /x/
      yield
    end
  end

  define_method(:rest) { sleep }
end

def recurse(depth) = depth.zero? ? sleep : recurse(depth - 1)

# Its last line is beyond the first block of Ruby's index of lines.
eval("def long\n#{"x = [1, 2].size\n" * 200}sleep\nx\nend", binding, "long.rb", 1)

def start(name, &work)
  thread = Thread.new(&work)
  thread.name = name
  Thread.pass until thread.stop?
  thread
end

def frames
  escaped = proc { Ledger.open { Ledger.new.rest } }
  [start("nested, with a long name é") { escaped.call },
   start("sorting") { [2, 1].sort_by { [2, 1].sort { sleep } } },
   start("fiber") { Enumerator.new { sleep }.next },
   start("deep") { recurse(100) },
   start("long") { long }]
end

def waits
  require "monitor"
  mutex = Mutex.new
  monitor = Monitor.new
  held_in_fiber = Mutex.new
  released = Mutex.new
  holder = start("holder") { mutex.synchronize { monitor.synchronize { sleep } } }
  start("resumer") do
    fiber = Fiber.new { held_in_fiber.synchronize { Fiber.yield } }
    fiber.resume
    sleep
  end
  start("locker") { mutex.lock }
  start("enterer") { monitor.enter }
  start("second locker") { held_in_fiber.lock }
  start("joiner") { holder.join }
  start("patient joiner") { holder.join(1000) }
  start("consumer") { Queue.new.pop }
  start("producer") { SizedQueue.new(1) << 1 << 2 }
  start("listener") { released.synchronize { ConditionVariable.new.wait(released) } }
  []
end

def transfer(from, to)
  from.synchronize do
    Thread.pass until to.locked?
    to.lock # in transfer
  end
end

def deadlock
  first = Mutex.new
  second = Mutex.new
  threads = [Thread.new { transfer(first, second) }, Thread.new { transfer(second, first) }]
  Thread.pass until threads.all?(&:stop?)
  []
end

def forked
  reader, writer = IO.pipe
  child = Thread.new do
    fork do
      writer.close
      reader.read # in forked
    end
  end.value
  puts "child #{child}"
  @kept_open = writer
  []
end

send(ARGV[0]).each do |thread|
  places = thread.backtrace_locations.reverse.map { "#{_1.base_label} #{_1.path}:#{_1.lineno}" }
  puts "#{thread.name}\t#{places.join(";")}"
end
puts "ready"
$stdout.flush
sleep # in main

# Keeps a CPU busy in the way that its argument names.
def ready
  puts "ready"
  $stdout.flush
end

def triple(number) = number * 3 # in triple
def halve(number) = number / 2 # in halve

def round
  [1, 2, 3].map { |number| triple(number) } # in round
  halve(8) # in round again
end

def spin
  2000.times { round }
  ready
  round while true # in spin
end

# Two threads that take turns.
def share
  Thread.new { round while true }
  spin
end

# A call into C that keeps the GVL.
def hog
  require "fiddle"
  pause = Fiddle::Function.new(Fiddle::Handle::DEFAULT["pause"], [], Fiddle::TYPE_INT, need_gvl: true)
  started = Queue.new
  Thread.new do
    Thread.current.name = "hog"
    started.pop
    ready
    pause.call while true # in hog
  end
  started << true
  round while true
end

send(ARGV[0]) # in main

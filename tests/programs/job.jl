# A Julia program that does what its argument names, and says "ready" from inside it.

say(line) = @ccall dprintf(1::Cint, "%s\n"::Cstring; line::Cstring)::Cint  # println would yield

# Says where Julia itself sees this call, as "file:line function", and stays on its caller's line.
@noinline function stay(how)
    for frame in reverse(stacktrace()[2:end])
        say("$(basename(string(frame.file))):$(frame.line) $(frame.func)")
    end
    say("ready")
    while true
        how == "spin" ? spin(1 << 20) : @ccall pause()::Cint
    end
end

const state = Ref(1.0)
@noinline function spin(turns)
    for _ in 1:turns
        state[] = sqrt(state[] + 1)
    end
end

# Names that symbols must spell in other ways, inlined calls, and calls through the system image.
@inline leaf(how) = stay(how)
@noinline ⊕(how, _) = leaf(how)
@noinline step_2!(how; scale=1) = how ⊕ scale
function nested(how)
    foreach([how]) do item
        Base.invokelatest(step_2!, item; scale=2)
    end
end

# Each level calls the next with two new types, so that inference has 2^40 methods to go through.
struct Left{T} end
struct Right{T} end
level40(_) = 1
for n in 39:-1:1
    next = Symbol(:level, n + 1)
    @eval $(Symbol(:level, n))(::T) where {T} = $next(Left{T}()) + $next(Right{T}())
end
solve(x, _) = level1(x)

# LLVM spells out a product of such numbers word by word.
primitive type Wide 65536 end
cube(x) = Core.Intrinsics.mul_int(x[], Core.Intrinsics.mul_int(x[], x[]))

function submit(method, arguments...)
    say("ready")
    Base.inferencebarrier(method)(arguments...)
end

tree(depth) = depth == 0 ? Any[] : Any[tree(depth - 1), tree(depth - 1)]
function litter()
    kept = tree(16)
    say("ready")
    while !isempty(kept)
        tree(10)
        GC.gc()
    end
end

function bystander()
    while true
        spin(1000)
        GC.safepoint()
    end
end

# New code all the time, under names that tell who may call whom.
function churn()
    say("ready")
    for n in Iterators.countfrom()
        inner, outer = Symbol(:inner, n), Symbol(:outer, n)
        @eval @noinline $inner() = (spin(1 << 21); $n)
        Base.invokelatest(@eval $outer() = $inner() + 1)
        n % 8 == 0 && GC.gc(false)
    end
end

function main(mode)
    if mode == "spin" || mode == "pause"
        nested(mode)
    elseif mode == "task"
        wait(Threads.@spawn nested("pause"))
    elseif mode == "inference"
        submit(solve, 1, [1.0])
    elseif mode == "llvm"
        submit(cube, Ref{Wide}())
    elseif mode == "collect"
        foreach(wait, [Threads.@spawn(bystander()), Threads.@spawn(litter())])
    elseif mode == "churn"
        churn()
    end
end

main(ARGS[1])

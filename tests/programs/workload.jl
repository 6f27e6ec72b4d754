# A Julia workload for measurements: text, tables, sorting, linear algebra and tasks.
using LinearAlgebra, Printf, Random

function count_words(rng)
    text = join((randstring(rng, 'a':'f', rand(rng, 2:5)) for _ in 1:20_000), ' ')
    counts = Dict{String,Int}()
    for word in eachmatch(r"\w+", text)
        counts[word.match] = get(counts, word.match, 0) + 1
    end
    sum(length(@sprintf("%s %.2f", word, n / 3)) for (word, n) in sort!(collect(counts); by=last))
end

function relax(rng)
    grid = rand(rng, 200, 200)
    for _ in 1:40
        grid[2:end-1, :] .= (grid[1:end-2, :] .+ sin.(grid[3:end, :])) ./ 2
    end
    norm((grid + 10I) \ ones(200))
end

function pipeline()
    numbers = Channel{BigInt}(out -> foreach(n -> put!(out, big(n)^20), 1:5000), 16)
    sum(numbers)
end

function work()
    rng = Xoshiro(1)
    count_words(rng) + relax(rng) + pipeline()
end

function main()
    BLAS.set_num_threads(1)
    work()
    println("ready")
    flush(stdout)
    @sync for _ in 1:Threads.nthreads()
        Threads.@spawn while true
            work()
        end
    end
end

main()

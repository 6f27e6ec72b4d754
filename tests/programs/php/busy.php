<?php
// Makes and ends calls of every kind, for ever. A line that calls names its callee in a comment.
function leaf(int $n) { // function leaf
    for ($sum = $i = 0; $i < $n; ++$i) $sum += $i % 7;
    return $sum;
} // end

function numbers() { // function numbers
    for ($i = 0; $i < 5; ++$i) yield leaf(9); // calls leaf
} // end

class Mill {
    public function grind() { // function Mill::grind
        $step = function ($n) { // function Mill::{closure}
            return leaf($n); // calls leaf
        }; // end
        $step(5); // calls Mill::{closure}
        array_map($step, [3, 20, 4]); // calls array_map
    } // end

    public static function fail() { // function Mill::fail
        leaf(30); // calls leaf
        throw new Exception(); // calls Exception::__construct
    } // end
}

function turn() { // function turn
    (new Mill)->grind(); // calls Mill::grind
    foreach (numbers() as $number) continue; // calls numbers
    try {
        Mill::fail(); // calls Mill::fail
    } catch (Exception) {
        preg_match('/(a|b)+c/', 'abababababababababababc'); // calls preg_match
    }
} // end

echo "ready\n";
while (true) turn(); // calls turn

<?php
// Never leaves a loop that calls nothing, so that PHP saves its place nowhere in memory.
class Catalog {
    public function find_root(int $id) {
        $steps = 0;
        echo "ready\n";
        while ($id >= 0) {
            $id = ($id * 31 + 7) % 1000003;
            $steps = ($steps + $id * 3) % 1000003;
        }
        return $steps;
    }
}

(new Catalog)->find_root(1);

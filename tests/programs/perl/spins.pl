# Never leaves a loop that calls nothing.
package Catalog;

sub find_root {
    my ($id, $steps) = (shift, 0);
    syswrite STDOUT, "ready\n";
    while ($id >= 0) {
        $id = ($id * 31 + 7) % 1000003;
        $steps = ($steps + $id * 3) % 1000003;
    }
    return $steps;
}

find_root(1);

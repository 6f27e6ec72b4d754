<?php
// Says which calls PHP itself sees, and waits for input inside them. With `fiber`, in a fiber.
namespace Shop;

function park() {
    $at = ['file' => __FILE__, 'line' => __LINE__ + 10];
    $calls = [];
    foreach ([...debug_backtrace(), ['function' => '{main}']] as $call) {
        $name = preg_replace(['/.*\{closure.*/', '/^eval$/'], ['{closure}', '{eval}'], $call['function']);
        if (isset($call['class'])) $name = explode("\0", $call['class'])[0] . "::$name";
        $calls[] = sprintf('%s (%s:%d)', $name, $at['file'] ?? '', $at['line'] ?? 0);
        $at = $call;
    }
    echo implode(';', array_reverse($calls)), ";fgets (:0)\n";
    echo "ready\n";
    fgets(STDIN);
}

function descend(int $depth) {
    $depth > 0 ? descend($depth - 1) : park();
}

function innermost_rows() {
    yield eval('\Shop\descend(40);');
}

function inner_rows() {
    yield from innermost_rows();
}

function rows() {
    yield from inner_rows();
}

class Cart {
    public function total() {
        return array_map(function ($item) {
            return $item->price;
        }, [new class {
            public function __get($name) {
                foreach (rows() as $row) return $row;
            }
        }]);
    }

    public static function checkout() {
        (new Cart)->total();
    }
}

if (in_array('fiber', $argv)) {
    (new \Fiber(fn() => Cart::checkout()))->start();
} else {
    Cart::checkout();
}

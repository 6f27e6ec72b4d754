<?php
// Runs the program that its arguments name. On each SIGUSR1 it says which calls PHP itself sees,
// and waits for a line.
pcntl_async_signals(true);
pcntl_signal(SIGUSR1, function () {
    $calls = [];
    $at = null;
    foreach ([...debug_backtrace(), ['function' => '{main}']] as $call) {
        $name = preg_replace(['/.*\{closure.*/', '/^(include|require)(_once)?$/', '/^eval$/'],
                             ['{closure}', '{main}', '{eval}'], $call['function']);
        if (isset($call['class'])) $name = explode("\0", $call['class'])[0] . "::$name";
        if ($at) $calls[] = sprintf('%s (%s:%d)', $name, $at['file'] ?? '', $at['line'] ?? 0);
        $at = $call;
    }
    fwrite(STDOUT, 'calls ' . implode(';', array_reverse($calls)) . "\n");
    fgets(STDIN);
});
array_shift($argv);
array_shift($_SERVER['argv']);
echo "ready\n";
require $argv[0];

# Formats the manuals of Perl's library, for ever. On each SIGUSR1 it says which calls Perl itself
# sees, and waits for a line.
use strict;
use warnings;
use Config;
use Pod::Man;

$SIG{USR1} = sub {
    my (undef, $file, $line) = caller;
    my @calls;
    for (my $depth = 1; my @call = caller $depth; ++$depth) {
        my $name = $call[3];
        if ($name eq '(eval)') {
            next unless defined $call[6];
            $name = $call[7] ? '<require>' : '<eval>';
        }
        unshift @calls, "$name ($file:$line)";
        ($file, $line) = @call[1, 2];
    }
    syswrite STDOUT, 'calls ' . join(';', "<main> ($file:$line)", @calls) . "\n";
    sysread STDIN, my $input, 1;
};

syswrite STDOUT, "ready\n";
while (1) {
    for my $module (glob "$Config{privlibexp}/*.pm") {
        my $formatter = Pod::Man->new(errors => 'none');
        $formatter->output_string(\my $manual);
        $formatter->parse_file($module);
    }
}

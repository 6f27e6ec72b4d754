# Says which calls Perl itself sees, and waits for input inside them. With `thread`, in a thread;
# with `begin`, while the program is compiled.
use strict;
use utf8;
use warnings;
use List::Util ();

package Shop::Cart;

use overload '""' => \&describe;

sub park {
    my ($file, $line) = (__FILE__, __LINE__ + 15);
    my @calls;
    for (my $depth = 0; my @call = caller $depth; ++$depth) {
        my $name = $call[3];
        if ($name eq '(eval)') {
            next unless defined $call[6];
            $name = $call[7] ? '<require>' : '<eval>';
        }
        unshift @calls, "$name ($file:$line)";
        ($file, $line) = @call[1, 2];
    }
    unshift @calls, "<main> ($file:$line)" unless grep { $_ eq 'thread' } @ARGV;
    utf8::encode(my $calls = join ';', @calls);
    syswrite STDOUT, "$calls\nready\n";
    if (@calls) {
        sysread STDIN, my $input, 1;
    }
}

sub descend { $_[0] ? descend($_[0] - 1) : park() }

sub größe {
    if (@_) {
        eval 'descend(40); 1' or die $@;
    }
}

sub describe {
    my @sorted = sort {
        eval { größe(1) };
        $a <=> $b
    } 1, 2;
    return 'a cart';
}

sub total {
    my $cart = shift;
    return List::Util::first { "$cart" } 1;
}

package main;

sub checkout { (bless {}, 'Shop::Cart')->total }

BEGIN { checkout() if grep { $_ eq 'begin' } @ARGV }

if (grep { $_ eq 'thread' } @ARGV) {
    require threads;
    threads->create(\&checkout)->join;
} else {
    checkout();
}

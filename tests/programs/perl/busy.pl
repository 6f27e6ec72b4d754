# Makes and ends calls of every kind, for ever. A line that calls names its callee in a comment.
use strict;
use warnings;
use List::Util ();

sub leaf { # function main::leaf
    my $sum = 0;
    $sum += $_ % 7 for 1 .. shift;
    return $sum;
} # end

sub Mill::grind { # function Mill::grind
    my $more = 2;
    my $step = sub { # function main::__ANON__
        leaf($more + $_); # calls main::leaf
        return 0;
    }; # end
    $step->() for 1; # calls main::__ANON__
    List::Util::first(\&$step, 1, 5); # calls List::Util::first main::__ANON__
} # end

sub Mill::DESTROY { # function Mill::DESTROY
    leaf(2); # calls main::leaf
} # end

sub fail { # function main::fail
    leaf(9); # calls main::leaf
    die "failed\n";
} # end

sub turn { # function main::turn
    my $mill = bless {}, 'Mill';
    $mill->grind; # calls Mill::grind
    undef $mill; # calls Mill::DESTROY
    eval { fail() }; # calls main::fail
    my @sorted = sort { leaf($a) <=> $b } 3, 1, 2; # calls main::leaf
} # end

syswrite STDOUT, "ready\n";
turn() while 1; # calls main::turn

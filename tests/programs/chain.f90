module solver
  implicit none
  private
  public :: relax
  integer, volatile :: sink
contains
  subroutine leaf(step)
    integer, intent(in) :: step
    sink = sink + step  ! in leaf
  end subroutine

  subroutine relax(step)
    integer, intent(in) :: step
    call leaf(step)  ! in outer
  end subroutine
end module

program chain
  use solver
  call relax(3)
end program
